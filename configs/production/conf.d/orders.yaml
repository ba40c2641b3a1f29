# Providers and defaults come from ../ferry.yaml.

endpoints:
  all-orders: {provider: nats, stream: ORDERS, subject: orders.new}

bridges:
  web-orders:
    source: {provider: rabbit, queue: orders.web}
    target: all-orders
  shop-orders:
    source: {provider: rabbit, queue: orders.shop}
    target: all-orders
    reconnect: {max: 10s} # min stays at 2s
