auto_create: true
queues:
  work: {}
  fragile: {redelivery: {limit: 0}}
  feed: {}
  copied: {}
  hq-in: {}
topics:
  news: {}
saf:
  hq: {target: "queue:hq-in", retry: {base: 50ms, max: 50ms}}
bridges:
  copy:
    source: queue:feed
    target: queue:copied
    buffer: {bytes: 1MiB}
    reconnect: {min: 50ms, max: 50ms}
