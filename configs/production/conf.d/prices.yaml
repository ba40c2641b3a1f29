bridges:
  prices:
    source: {provider: nats, stream: PRICES, start: new}
    target: {provider: rabbit, exchange: prices}
    qos: duplicate-okay
    rate_limit: {messages: 500}
    notes: A repeated price is harmless.
