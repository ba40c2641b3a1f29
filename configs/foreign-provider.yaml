# Makes the queues of another JMS provider, ActiveMQ, look local. Applications go on
# sending while it is away.
#   ferry run -c configs/foreign-provider.yaml

listen:
  http: ${HTTP:-127.0.0.1:7380}

providers:
  partner:
    url: ${PARTNER:-stomp://localhost:61613}
    user: ${PARTNER_USER:-admin}
    password: ${PARTNER_PASSWORD:-admin}

saf:
  invoices:
    target: {provider: partner, queue: invoices.in}
    retry: {base: 5s, multiplier: 2, max: 3m}
    # An invoice that has waited a week is set aside for someone to look at.
    ttl: 7d
    on_expiry: redirect
    error_destination: queue:invoices.late

bridges:
  receipts:
    source: {provider: partner, queue: receipts.out}
    target: queue:receipts
