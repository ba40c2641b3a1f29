# Imported from WebLogic. The import's report lists what is not carried over.
name: harbour
quota: {messages: 1200000, bytes: 5GiB}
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
  Pilots:
    url: stomp://mq1.pilots.example,mq2.pilots.example:61613
    user: quay
    password: ${PILOTS_PASSWORD}
  HeadOffice:
    url: ferry://hub.office.example:7380
    token: ${HEADOFFICE_TOKEN}
  CustomsInbox:
    url: ferrys://gate1.customs.example,gate2.customs.example:7380
    token: ${CUSTOMSINBOX_TOKEN}

endpoints:
  LocalManifests: queue:jms.manifests
  CustomsInbox: {provider: CustomsInbox, queue: jms.customs.inbox}
  PilotTides: {provider: Pilots, topic: pilots.tide.readings}
  LocalTides: topic:jms.tides

queues:
  jms.manifests:
    quota: {messages: 20000, bytes: 100MiB}
    thresholds: {high: 75%, low: 25%}
    flow_control: {min: 20, max: 400, interval: 30s, steps: 5}
    send_timeout: 800ms
    max_message_size: 1MiB
    redelivery: {delay: 30s, limit: 5}
    error_destination: queue:jms.cargo.errors
    on_expiry: redirect
  # A request is worthless after ten minutes.
  jms.berth.requests:
    quota: {messages: 20000, bytes: 100MiB}
    thresholds: {high: 75%, low: 25%}
    flow_control: {min: 20, max: 400, interval: 30s, steps: 5}
    send_timeout: 800ms
    max_message_size: 1MiB
    override: {ttl: 10m, priority: 7}
    redelivery: {delay: 30s, limit: 0}
    error_destination: queue:jms.cargo.errors
    on_expiry: log
  jms.cargo.errors:
    send_timeout: 800ms
  jms.crane.jobs:
    send_timeout: 800ms
    redelivery: {delay: 2500ms, limit: 3}

topics:
  jms.tides:
    send_timeout: 800ms

saf:
  office.invoices:
    target: {provider: HeadOffice, queue: jms.billing.invoices}
    non_persistent_qos: exactly-once
    override: {ttl: 24h}
    error_destination: queue:office.late
    on_expiry: redirect
    retry: {base: 5s, max: 5m, multiplier: 2}
    window: {size: 40, interval: 200ms}
    quota: {messages: 200000, bytes: 1GiB}
  office.late:
    target: {provider: HeadOffice, queue: jms.billing.late}
    on_expiry: forward
    retry: {base: 5s, max: 5m, multiplier: 2}
    window: {size: 40, interval: 200ms}
    quota: {messages: 200000, bytes: 1GiB}
  office.jms.arrivals:
    target: {provider: HeadOffice, topic: jms.arrivals}
    non_persistent_qos: at-most-once
    on_expiry: forward
    retry: {base: 5s, max: 5m, multiplier: 2}
    window: {size: 40, interval: 200ms}
    quota: {messages: 200000, bytes: 1GiB}

bridges:
  ManifestsToCustoms:
    source: LocalManifests
    target: CustomsInbox
    selector: "tonnes > 0 AND flag <> 'domestic'"
    qos: exactly-once
    async: false
    transaction_timeout: 45s
    reconnect: {min: 5s, max: 2m, increment: 10s}
    batch: {size: 50, interval: 750ms}
    notes: Customs must see each manifest once.
  TidesFromPilots:
    source: PilotTides
    target: LocalTides
    qos: at-most-once
    allow_degradation: true
    durable: false
    started: false
    max_idle: 20s
