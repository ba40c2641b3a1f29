# Cases for "promtool test rules". A value such as 1x90 is 1, and then 1 for 90 more minutes.
rule_files: [../alerts.yaml]
evaluation_interval: 1m

tests:
  - name: stopped bridges
    interval: 1m
    input_series:
      - {series: 'ferry_bridge_state{bridge="filling",state="stopped"}', values: 1x79 0x10}
      - {series: 'ferry_bridge_source_backlog_messages{bridge="filling"}', values: 40x90}
      - {series: 'ferry_bridge_state{bridge="empty",state="stopped"}', values: 1x90}
      - {series: 'ferry_bridge_source_backlog_messages{bridge="empty"}', values: 0x90}
      - {series: 'ferry_bridge_state{bridge="busy",state="stopped"}', values: 0x90}
      - {series: 'ferry_bridge_source_backlog_messages{bridge="busy"}', values: 40x90}
      - {series: 'ferry_bridge_state{bridge="remote",state="stopped"}', values: 1x79 0x10}
      - {series: 'ferry_bridge_state{bridge="connecting",state="stopped"}', values: 0x90}
    alert_rule_test:
      - {eval_time: 14m, alertname: FerryStoppedWithABacklog, exp_alerts: []}
      - eval_time: 15m
        alertname: FerryStoppedWithABacklog
        exp_alerts:
          - exp_labels: {severity: warning, bridge: filling}
            exp_annotations: {summary: "filling is stopped, with 40 waiting at its source"}
      - {eval_time: 80m, alertname: FerryStoppedWithABacklog, exp_alerts: []}
      - {eval_time: 59m, alertname: FerryStoppedWithAnUnknownBacklog, exp_alerts: []}
      - eval_time: 60m
        alertname: FerryStoppedWithAnUnknownBacklog
        exp_alerts:
          - exp_labels: {severity: warning, bridge: remote, state: stopped}
            exp_annotations: {summary: "remote is stopped, and its source may be filling"}
      - {eval_time: 80m, alertname: FerryStoppedWithAnUnknownBacklog, exp_alerts: []}

  - name: doubts
    interval: 1m
    input_series:
      - {series: 'ferry_bridge_state{bridge="running",state="in-doubt"}', values: 1x20}
      - {series: 'ferry_bridge_state{bridge="running",state="stopped"}', values: 0x20}
      - {series: 'ferry_bridge_in_doubt{bridge="running"}', values: 1x20}
      - {series: 'ferry_bridge_state{bridge="old",state="stopped"}', values: 1x20}
      - {series: 'ferry_bridge_in_doubt{bridge="old"}', values: 1x20}
      - {series: 'ferry_bridge_state{bridge="sure",state="stopped"}', values: 1x20}
      - {series: 'ferry_bridge_in_doubt{bridge="sure"}', values: 0x20}
      - {series: 'ferry_saf_state{saf="hq",state="stopped"}', values: 1x20}
      - {series: 'ferry_saf_in_doubt{saf="hq"}', values: 1x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: FerryNeedsAnOperator
        exp_alerts:
          - exp_labels: {severity: critical, bridge: running, state: in-doubt}
            exp_annotations: {summary: "running is in-doubt"}
      - eval_time: 15m
        alertname: FerryStoppedInDoubt
        exp_alerts:
          - exp_labels: {severity: warning, bridge: old}
            exp_annotations: {summary: "old is stopped, and still needs a decision"}
          - exp_labels: {severity: warning, saf: hq}
            exp_annotations: {summary: "hq is stopped, and still needs a decision"}

  - name: old messages
    interval: 1m
    input_series:
      - {series: 'ferry_queue_oldest_age_seconds{queue="orders"}', values: 0+60x61 0x5}
      - {series: 'ferry_subscription_oldest_age_seconds{topic="t",subscription="audit"}', values: 0+60x61 0x5}
      - {series: 'ferry_bridge_oldest_pending_age_seconds{bridge="b"}', values: 0+60x20}
    alert_rule_test:
      - {eval_time: 60m, alertname: FerryMessageIsOld, exp_alerts: []}
      - eval_time: 61m
        alertname: FerryMessageIsOld
        exp_alerts:
          - exp_labels: {severity: warning, queue: orders}
            exp_annotations: {summary: "orders has held a message for 1h 1m 0s"}
          - exp_labels: {severity: warning, topic: t, subscription: audit}
            exp_annotations: {summary: "audit has held a message for 1h 1m 0s"}
      - {eval_time: 62m, alertname: FerryMessageIsOld, exp_alerts: []}
      - {eval_time: 15m, alertname: FerryBacklogIsOld, exp_alerts: []}
      - eval_time: 16m
        alertname: FerryBacklogIsOld
        exp_alerts:
          - exp_labels: {severity: warning, bridge: b}
            exp_annotations: {summary: "b has held a message for 16m 0s"}

  - name: a certificate that ends after 14 days and 10 minutes, and is renewed after 20 minutes
    interval: 1m
    input_series:
      - {series: 'ferry_certificate_expiry_timestamp_seconds{instance="a",key="listen.tls.cert"}', values: 1210200x19 7776000x5}
    alert_rule_test:
      - {eval_time: 10m, alertname: FerryCertificateEndsSoon, exp_alerts: []}
      - eval_time: 11m
        alertname: FerryCertificateEndsSoon
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, key: listen.tls.cert}
            exp_annotations: {summary: "listen.tls.cert of Ferry at a ends within 14 days, or has ended; renew it"}
      - {eval_time: 20m, alertname: FerryCertificateEndsSoon, exp_alerts: []}

  - name: a bridge whose trouble changes, and that warns after 5 minutes
    interval: 1m
    input_series:
      - {series: 'ferry_bridge_state{bridge="b",state="blocked"}', values: 1x4 0x10}
      - {series: 'ferry_bridge_state{bridge="b",state="connecting"}', values: 0x4 1x10}
      - {series: 'ferry_bridge_last_warning_timestamp_seconds{bridge="b"}', values: _x5 300x70}
    alert_rule_test:
      - {eval_time: 9m, alertname: FerryNotForwarding, exp_alerts: []}
      - eval_time: 10m
        alertname: FerryNotForwarding
        exp_alerts:
          - exp_labels: {severity: warning, bridge: b}
            exp_annotations: {summary: "b has not forwarded for 10 minutes"}
      - eval_time: 64m
        alertname: FerryHasANewWarning
        exp_alerts:
          - exp_labels: {severity: warning, bridge: b}
            exp_annotations: {summary: "b has warned of a gap, a break in order or the like; see ferry status"}
      - {eval_time: 65m, alertname: FerryHasANewWarning, exp_alerts: []}

  - name: room
    interval: 1m
    input_series:
      - {series: 'ferry_queue_messages{queue="q"}', values: 80x4 90x10}
      - {series: 'ferry_queue_quota_messages{queue="q"}', values: 100x15}
      - {series: 'ferry_store_room_bytes{instance="a"}', values: 10x4 9x10}
      - {series: 'ferry_store_quota_bytes{instance="a"}', values: 100x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: FerryQuotaNearlyUsed, exp_alerts: []}
      - eval_time: 10m
        alertname: FerryQuotaNearlyUsed
        exp_alerts:
          - exp_labels: {severity: warning, queue: q}
            exp_annotations: {summary: "q has used 90% of its quota"}
      - {eval_time: 9m, alertname: FerryStoreNearlyFull, exp_alerts: []}
      - eval_time: 10m
        alertname: FerryStoreNearlyFull
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "Ferry at a has room for less than a tenth of its quota"}

  - name: damage
    interval: 1m
    input_series:
      - {series: 'ferry_queue_state{queue="q",state="damaged"}', values: 0x4 1x5}
      - {series: 'ferry_topic_state{topic="t",state="damaged"}', values: 0x4 1x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: FerryStoreIsDamaged, exp_alerts: []}
      - eval_time: 5m
        alertname: FerryStoreIsDamaged
        exp_alerts:
          - exp_labels: {severity: critical, queue: q, state: damaged}
            exp_annotations: {summary: "q has met damage in the store; see ferry store check"}
          - exp_labels: {severity: critical, topic: t, state: damaged}
            exp_annotations: {summary: "t has met damage in the store; see ferry store check"}

  - name: instances
    interval: 1m
    input_series:
      - {series: 'up{job="ferry",instance="a"}', values: 1x4 0x10}
      - {series: 'ferry_dead_letters{instance="b"}', values: 3x4 4x10}
      - {series: 'ferry_cluster_warnings{instance="b"}', values: 0x4 1x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: FerryDown, exp_alerts: []}
      - eval_time: 7m
        alertname: FerryDown
        exp_alerts:
          - exp_labels: {severity: critical, job: ferry, instance: a}
            exp_annotations: {summary: "Ferry at a does not answer"}
      - {eval_time: 4m, alertname: FerryHasNewDeadLetters, exp_alerts: []}
      - eval_time: 5m
        alertname: FerryHasNewDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: "Ferry at b has set messages aside; see ferry dead list"}
      - {eval_time: 6m, alertname: FerryClusterNeedsAnOperator, exp_alerts: []}
      - eval_time: 7m
        alertname: FerryClusterNeedsAnOperator
        exp_alerts:
          - exp_labels: {severity: critical, instance: b}
            exp_annotations: {summary: "The cluster of b is in trouble; see ferry cluster status"}
