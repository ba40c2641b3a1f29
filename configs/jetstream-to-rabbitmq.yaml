# Copies the large European orders of a JetStream stream to a RabbitMQ queue.
#   ferry run -c configs/jetstream-to-rabbitmq.yaml

bridges:
  large-eu-orders:
    source: nats://localhost:4222?stream=ORDERS&subject=orders.>
    target:
      url: amqp://localhost:5672
      user: guest
      password: ${RABBIT_PASSWORD:-guest}
      queue: orders.review
      create: true

    # NATS headers are text. "total" converts, since it is compared with a number.
    selector: region IN ('de', 'fr', 'nl') AND total >= 1000
    # A work-queue stream needs this. Other streams keep the rest in any case.
    unmatched: drop
