# Imported from WebLogic. The import's report lists what is not carried over.
# domain "Mühle Nord": Runs the mill.
# bridges: {}
# template "Usual": For all sacks.
name: M-hle-Nord
defaults:
  bridges:
    batch:
      size: 10 # WebLogic's default; Ferry's is 1000
  saf:
    window:
      size: 10 # WebLogic's default; Ferry's is 1000
    non_persistent_qos: duplicate-okay # WebLogic's default; Ferry's is at-most-once
    on_expiry: discard # WebLogic's default; Ferry's is dead-letter
    send_timeout: 10ms # WebLogic's default; Ferry's is 1s
  queues:
    on_expiry: discard # WebLogic's default; Ferry's is dead-letter
    send_timeout: 10ms # WebLogic's default; Ferry's is 1s
  topics:
    on_expiry: discard # WebLogic's default; Ferry's is dead-letter
    send_timeout: 10ms # WebLogic's default; Ferry's is 1s
listen: {amqp: '127.0.0.1:5672'}

providers:
  Market:
    url: stomp://a.market.example,b.market.example:61613
    user: ${MARKET_USER}
    password: ${MARKET_PASSWORD}
  Town:
    url: ferrys://[2001:db8::1]:7380
    token: ${TOWN_TOKEN}
  Baker:
    url: stomps://oven.bakery.example:61613
    user: miller
    password: ${BAKER_PASSWORD}

endpoints:
  Sacks: queue:jms.sacks
  Wind: topic:jms.wind
  Stray: queue:jms.stray
  Baker: {provider: Baker, queue: flour/in}
  # Not imported: Ferry has no adapter for the provider behind com.sun.jndi.fscontext.RefFSContextFactory
  # Ledger: UNKNOWN

queues:
  jms_sacks-2: {}
  jms_sacks: {}
  'Floor!Käse $1 #2':
    max_message_size: 64KiB
  jms.sacks:
    quota: {bytes: 3000}
    thresholds: {high: 66.6667%, low: 33.3333%}
    flow_control: {min: 50, max: 500, interval: 1m, steps: 10}
    max_message_size: 64KiB
    override: {ttl: 5s, persistent: false}
    on_expiry: dead-letter

topics:
  jms.wind: {}

saf:
  jms.town-bills:
    target: {provider: Town, queue: jms.town bills}
    qos: duplicate-okay
    override: {ttl: 1h}
    retry: {base: 10m, max: 10m}
    max_message_size: 2KiB

bridges:
  Sacks-in-out-1-2:
    source: Sacks
    target: Baker
    selector: "kind = 'it''s \"$${RYE}\" # 1'"
    qos: duplicate-okay
    reconnect: {min: 90s, max: 90s}
    batch: {size: 10000}
    notes: Costs $${PRICE}. The login is miller, ***.
  Sacks-in-out-1:
    source: Wind
    target: Stray
    qos: exactly-once
    allow_degradation: true
    durable: false
    started: false
  # Not imported: target "Ledger": Ferry has no adapter for the provider behind com.sun.jndi.fscontext.RefFSContextFactory
  # Bank:
  #   source: Sacks
  #   target: Ledger
  #   qos: exactly-once
  # Not imported: selector: column 1: "JMS_BEA_SELECT" is followed by "(", but selectors have no functions; compare the property itself
  # Sieve:
  #   source: Sacks
  #   target: Baker
  #   selector: "JMS_BEA_SELECT('xpath', '/sack') = 'rye'"
  #   qos: exactly-once
