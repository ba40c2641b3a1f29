# Example alert rules for Prometheus; name this file under rule_files. Change the times
# to suit your traffic. docs/runbook.md says what to do about each.
groups:
  - name: ferry
    rules:
      - alert: FerryDown
        expr: up{job="ferry"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Ferry at {{ $labels.instance }} does not answer"}
      - alert: FerryNeedsAnOperator
        expr: ferry_bridge_state{state=~"in-doubt|failed"} == 1 or ferry_saf_state{state=~"in-doubt|failed"} == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.bridge }}{{ $labels.saf }} is {{ $labels.state }}"}
      - alert: FerryNotForwarding
        expr: >-
          sum without (state) (ferry_bridge_state{state=~"blocked|connecting|standby|orphaned"}) == 1
          or sum without (state) (ferry_saf_state{state=~"blocked|connecting|standby|orphaned"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.bridge }}{{ $labels.saf }} has not forwarded for 10 minutes"}
      - alert: FerryStoppedInDoubt
        expr: >-
          ferry_bridge_in_doubt == 1 and ignoring (state) ferry_bridge_state{state=~"stopped"} == 1
          or ferry_saf_in_doubt == 1 and ignoring (state) ferry_saf_state{state=~"stopped"} == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.bridge }}{{ $labels.saf }} is stopped, and still needs a decision"}
      - alert: FerryStoppedWithABacklog
        expr: ferry_bridge_source_backlog_messages > 0 and ignoring (state) ferry_bridge_state{state=~"stopped"} == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.bridge }} is stopped, with {{ $value }} waiting at its source"}
      # A stopped bridge has no connection to another broker, so it cannot count there.
      - alert: FerryStoppedWithAnUnknownBacklog
        expr: ferry_bridge_state{state=~"stopped"} == 1 unless ignoring (state) ferry_bridge_source_backlog_messages
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.bridge }} is stopped, and its source may be filling"}
      - alert: FerryMessageIsOld
        expr: ferry_queue_oldest_age_seconds > 3600 or ferry_subscription_oldest_age_seconds > 3600
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.queue }}{{ $labels.subscription }} has held a message for {{ $value | humanizeDuration }}"}
      - alert: FerryBacklogIsOld
        expr: ferry_bridge_oldest_pending_age_seconds > 900 or ferry_saf_oldest_pending_age_seconds > 900
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.bridge }}{{ $labels.saf }} has held a message for {{ $value | humanizeDuration }}"}
      - alert: FerryHasANewWarning
        expr: time() - ferry_bridge_last_warning_timestamp_seconds < 3600 or time() - ferry_saf_last_warning_timestamp_seconds < 3600
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.bridge }}{{ $labels.saf }} has warned of a gap, a break in order or the like; see ferry status"}
      - alert: FerryQuotaNearlyUsed
        expr: >-
          ferry_queue_messages / ferry_queue_quota_messages > 0.8
          or ferry_queue_bytes / ferry_queue_quota_bytes > 0.8
          or ferry_subscription_messages / ferry_subscription_quota_messages > 0.8
          or ferry_subscription_bytes / ferry_subscription_quota_bytes > 0.8
          or ferry_saf_pending_messages / ferry_saf_quota_messages > 0.8
          or ferry_saf_pending_bytes / ferry_saf_quota_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.queue }}{{ $labels.subscription }}{{ $labels.saf }} has used {{ $value | humanizePercentage }} of its quota"}
      - alert: FerryStoreNearlyFull
        expr: ferry_store_room_bytes / ferry_store_quota_bytes < 0.1 or ferry_store_room_messages / ferry_store_quota_messages < 0.1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Ferry at {{ $labels.instance }} has room for less than a tenth of its quota"}
      - alert: FerryStoreIsDamaged
        expr: ferry_queue_state{state="damaged"} == 1 or ferry_topic_state{state="damaged"} == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.queue }}{{ $labels.topic }} has met damage in the store; see ferry store check"}
      - alert: FerryHasNewDeadLetters
        expr: delta(ferry_dead_letters[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Ferry at {{ $labels.instance }} has set messages aside; see ferry dead list"}
      - alert: FerryCertificateEndsSoon
        expr: ferry_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.key }} of Ferry at {{ $labels.instance }} ends within 14 days, or has ended; renew it"}
      - alert: FerryClusterNeedsAnOperator
        expr: ferry_cluster_database_up == 0 or ferry_cluster_warnings > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The cluster of {{ $labels.instance }} is in trouble; see ferry cluster status"}
