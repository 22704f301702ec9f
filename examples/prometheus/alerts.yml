# Alert rules for Prometheus. They assume a scrape job named "tidemark".
# Fit the thresholds to your traffic; docs/metrics.md describes each metric.
groups:
  - name: tidemark
    rules:
      # A group that has stopped may have crashed, so it raises alerts until it has been gone this long.
      - record: tidemark:group_in_use
        expr: >-
          group by (cluster, consumer_group) (
            max_over_time(rocketmq_consumer_connections[7d]) or changes(rocketmq_messages_out_total[7d]) > 0
          )

      - alert: BrokerDown
        expr: up{job="tidemark"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"

      - alert: WritesStopped
        expr: tidemark_store_failed == 1
        labels: {severity: critical}
        annotations:
          summary: "A disk fault has stopped all writes on {{ $labels.node_id }}; /healthz names it"

      - alert: DiskNearlyFull
        expr: >-
          tidemark_disk_free_bytes < 2 * tidemark_disk_min_free_bytes
          or predict_linear(tidemark_disk_free_bytes[1h], 4 * 3600) < tidemark_disk_min_free_bytes
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node_id }} will soon refuse sends for lack of disk space"

      - alert: UnreadMessagesNearExpiry
        expr: tidemark_group_expiring_messages > 0 and on (cluster, consumer_group) tidemark:group_in_use
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.consumer_group }} is about to lose unread messages of {{ $labels.topic }}"

      - alert: GroupIsBehind
        expr: >-
          rocketmq_consumer_lag_latency_milliseconds{is_system="false"} > 10 * 60 * 1000
          and on (cluster, consumer_group) tidemark:group_in_use
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer_group }} is over 10 minutes behind on {{ $labels.topic }}"

      - alert: MembersDisagree
        expr: tidemark_group_conflicts > 0
        for: 30m # a rolling deploy disagrees for a while
        labels: {severity: warning}
        annotations:
          summary: "The members of {{ $labels.consumer_group }} disagree; run broker explain {{ $labels.consumer_group }}"

      - alert: GroupWaitsForAnOperator
        expr: tidemark_group_waiting_queues > 0 and on (cluster, consumer_group) tidemark:group_in_use
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer_group }} reads nothing from {{ $value }} queues until it is given a start. The policy's reason: {{ $labels.reason }}"
          description: "Preview the start that skips nothing, then add --execute: broker policy release '{{ $labels.consumer_group }}' --to earliest"

      - alert: MemberStarved
        expr: tidemark_member_starved == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Member {{ $labels.client_id }} of {{ $labels.consumer_group }} gets nothing ({{ $labels.cause }})"
          description: "For the queues and the cure, run: broker explain '{{ $labels.consumer_group }}'"

      - alert: PolicyFailing
        expr: tidemark_plugin_up == 0 or rate(tidemark_plugin_failures_total[5m]) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Policy {{ $labels.policy }} is failing, so new groups cannot start"

      - alert: UnreadMessagesExpired
        expr: increase(tidemark_group_expired_messages_total[15m]) > 0 and on (cluster, consumer_group) tidemark:group_in_use
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer_group }} has lost unread messages of {{ $labels.topic }}"
          description: "For the exact range, run: broker trace --kind expire --group '{{ $labels.consumer_group }}'"

      # This counter appears with its first event, which increase() alone would miss. Hence the second half.
      - alert: DeadLetters
        expr: >-
          increase(rocketmq_send_to_dlq_messages_total[15m]) > 0
          or (rocketmq_send_to_dlq_messages_total unless rocketmq_send_to_dlq_messages_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer_group }} has given up on messages of {{ $labels.topic }}"

      - alert: SpansDropped
        expr: rate(tidemark_spans_dropped_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "Spans are not reaching {{ $labels.destination }}; the journal still has every decision"

      - alert: ArchiveTrouble
        expr: tidemark_archive_trouble == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The archive of {{ $labels.node_id }} has trouble ({{ $labels.cause }}); run: broker archive status"

      - alert: NoLeader
        expr: max by (cluster, node_id) (tidemark_replication_is_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node_id }} has no leader, so clients cannot be served"

      - alert: NodeUnreachable
        expr: tidemark_replication_peer_reachable == 0 and on (cluster, node_id, node) tidemark_replication_is_leader == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The leader of {{ $labels.node_id }} cannot reach node {{ $labels.peer }}"
