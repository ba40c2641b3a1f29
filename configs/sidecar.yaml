# Runs beside an application, which sends to loopback and never waits for the network.
#   ferry run -c configs/sidecar.yaml
#   curl 127.0.0.1:7380/v1/queues/events/messages --json '[{"body": "hello"}]'

listen:
  http: ${HTTP:-127.0.0.1:7380}
  # /healthz and /readyz, which stay up whatever the target does.
  health: ${HEALTH:-0.0.0.0:7381}

# The disk ends with the pod, so a stop first forwards the backlog. Keep the timeout
# below the time that the pod is given to end.
shutdown: {drain: all, timeout: 25s}
log: {format: json}

saf:
  events:
    target: ${TARGET:-nats://localhost:4222?stream=EVENTS&subject=events.new&create=true}
    retry: {base: 1s, multiplier: 2, max: 30s}
    # Past this, a send waits for room and is then refused.
    quota: {bytes: 1GiB}
