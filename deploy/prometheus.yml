global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# Compose's DNS answers with every replica of a service.
scrape_configs:
  - job_name: order-api
    dns_sd_configs:
      - {names: [order-api], type: A, port: 9090}
  - job_name: expiry-consumer
    dns_sd_configs:
      - {names: [expiry-consumer], type: A, port: 9091}
