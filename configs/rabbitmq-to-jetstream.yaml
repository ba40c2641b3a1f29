# Moves a RabbitMQ queue into a JetStream stream, exactly once and in order.
#   ferry run -c configs/rabbitmq-to-jetstream.yaml

bridges:
  orders:
    # create=true makes the queue and the stream if they are missing.
    source: amqp://guest:${RABBIT_PASSWORD:-guest}@localhost:5672?queue=orders&create=true
    target: nats://localhost:4222?stream=ORDERS&subject=orders.new&create=true

    # While NATS is away, keep emptying the queue onto Ferry's disk.
    buffer: {bytes: 1GiB}
