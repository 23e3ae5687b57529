# docker compose -f docker-compose.yml -f deploy/compose.production.yml up -d --wait
#
# Demo mode is off. Put LAPSE_PUBLIC_URL and the providers' settings in .env, and a reverse proxy
# that ends TLS in front of 127.0.0.1:8080.

# A project of its own, so that it starts without the demo's products, orders and API key.
name: lapse-production

x-production: &production
  environment:
    LAPSE_DEMO: "false"
    LAPSE_SANDBOX_URL: ""
    LAPSE_PUBLIC_URL: ${LAPSE_PUBLIC_URL:?set it in .env to the address at which customers and providers reach Lapse}

services:
  order-api: *production
  expiry-consumer: *production
