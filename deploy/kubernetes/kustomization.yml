# The two services, for Kubernetes 1.30 or later. Bring MySQL, RabbitMQ (with
# deploy/rabbitmq/advanced.config) and an Ingress for the Service order-api. Push the Dockerfile's two
# images, name them and the public address below, and then:
#
#   kubectl create secret generic lapse \
#     --from-literal=LAPSE_DATABASE_URL=mysql://user:password@host:3306/lapse \
#     --from-literal=LAPSE_AMQP_URL=amqp://user:password@host:5672/ \
#     --from-literal=LAPSE_API_KEY="$(openssl rand -hex 24)"
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - order-api.yml
  - expiry-consumer.yml

images:
  - {name: lapse/order-api, newName: registry.example.com/lapse/order-api, newTag: dev}
  - {name: lapse/expiry-consumer, newName: registry.example.com/lapse/expiry-consumer, newTag: dev}

configMapGenerator:
  - name: lapse
    literals:
      - LAPSE_PUBLIC_URL=https://orders.example.com
