# docker compose up                       Lapse in demo mode on http://localhost:8080
# docker compose run --rm secrets show    the API key and the passwords
# docker compose --profile monitoring up  adds Prometheus (:9090) and Grafana (:3000)
#
# It needs Compose 2.24 or later. LAPSE_* settings go in a .env file beside this one, as do the *_PORT
# variables below, and for mirrors GO_PROXY and the *_IMAGE ones. deploy/compose.production.yml turns demo mode off.
name: lapse

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # rotates, unlike the default

x-build: &build
  context: .
  args: [GO_PROXY, GO_IMAGE, BASE_IMAGE] # where one is not set, the Dockerfile's default holds

x-lapse: &lapse
  <<: *service
  env_file:
    - deploy/compose.env
    - path: ${SETTINGS_FILE:-.env}
      required: false
  environment:
    LAPSE_DEMO: "true"
    LAPSE_PUBLIC_URL: ${LAPSE_PUBLIC_URL:-http://localhost:${API_PORT:-8080}}
    LAPSE_SANDBOX_URL: http://order-api:8080/sandbox
  volumes:
    - secrets:/secrets:ro
  depends_on:
    secrets: {condition: service_completed_successfully}
    mysql: {condition: service_healthy}
    rabbitmq: {condition: service_healthy}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

x-after-secrets: &after-secrets
  <<: *service
  depends_on:
    secrets: {condition: service_completed_successfully}

services:
  order-api:
    <<: *lapse
    build: {<<: *build, target: order-api}
    ports:
      - 127.0.0.1:${API_PORT:-8080}:8080

  expiry-consumer:
    <<: *lapse
    build: {<<: *build, target: expiry-consumer}

  secrets:
    image: ${DEBIAN_IMAGE:-debian:bookworm-slim}
    entrypoint: [sh, /secrets.sh]
    network_mode: none
    volumes:
      - secrets:/secrets
      - ./deploy/secrets.sh:/secrets.sh:ro,z
      - ${KEYS_DIR:-./deploy/keys}:/keys:ro,z

  mysql:
    <<: *after-secrets
    image: ${MYSQL_IMAGE:-mysql:8.4}
    # Lapse commits from a few connections, and for those a hand-over to log threads only costs CPU. Every commit is still synced.
    # Without those threads a commit can miss a wake-up and wait 100 ms, which the longer spin makes rare.
    command: [--innodb-buffer-pool-size=512M, --loose-innodb-log-writer-threads=OFF, --innodb-sync-spin-loops=300, --max-connections=500]
    environment:
      MYSQL_DATABASE: lapse
      MYSQL_USER: lapse
      MYSQL_PASSWORD_FILE: /secrets/mysql-password
      MYSQL_ROOT_PASSWORD_FILE: /secrets/mysql-root-password
    volumes:
      - mysql:/var/lib/mysql
      - secrets:/secrets:ro
    healthcheck:
      # Over TCP, because the image's set-up server already answers on the socket.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 3s
      start_period: 3m
    stop_grace_period: 1m

  rabbitmq:
    <<: *after-secrets
    image: ${RABBITMQ_IMAGE:-rabbitmq:4.2-management}
    hostname: rabbitmq # the data directory is named after the host
    environment:
      RABBITMQ_CONFIG_FILE: /secrets/rabbitmq.conf
    ports:
      - 127.0.0.1:${RABBITMQ_UI_PORT:-15672}:15672
    volumes:
      - rabbitmq:/var/lib/rabbitmq
      - secrets:/secrets:ro
      - ./deploy/rabbitmq/advanced.config:/etc/rabbitmq/advanced.config:ro,z
    healthcheck:
      # The port opens last in a start. rabbitmq-diagnostics would boot an Erlang VM for each check.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/5672"]
      interval: 3s
      start_period: 3m
    stop_grace_period: 1m

  prometheus:
    <<: *service
    profiles: [monitoring]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    volumes:
      - prometheus:/prometheus
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro,z
      - ./deploy/alerts.yml:/etc/prometheus/alerts.yml:ro,z

  grafana:
    <<: *after-secrets
    profiles: [monitoring]
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana-password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/lapse.json
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - grafana:/var/lib/grafana
      - secrets:/secrets:ro
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/lapse.yml:ro,z
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/lapse.yml:ro,z
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/lapse.json:ro,z

volumes:
  secrets:
  mysql:
  rabbitmq:
  prometheus:
  grafana:
