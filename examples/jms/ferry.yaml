listen: {amqp: 127.0.0.1:5672}
queues:
  orders: {}
  quotes: {}
