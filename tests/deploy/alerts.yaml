# For `promtool test rules`. Each case is an hour of series, and names every alert that fires at its end.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - name: Nothing fires on a healthy installation with a standby, a shrinking backlog and a few hiccups
    interval: 1m
    input_series:
      - {series: 'podtrail_shards{instance="a"}', values: 1+0x60}
      - {series: 'podtrail_shards{instance="standby"}', values: 0+0x60}
      - {series: 'podtrail_commit_age_seconds{instance="a"}', values: 45+0x60}
      - {series: 'podtrail_lag_messages{partition="0"}', values: 900000-10000x60}
      - {series: 'podtrail_events_total', values: 0+1000x60}
      - {series: 'podtrail_late_events_total', values: 0+1x60}
      - {series: 'podtrail_commits_total{outcome="committed"}', values: 0+1x60}
      - {series: 'podtrail_commits_total{outcome="lost"}', values: 0+0x30 1+0x29}
      - {series: 'podtrail_expired_messages_total', values: 0+0x60}
      - {series: 'podtrail_rejects_total', values: 5+0x60}
      - {series: 'podtrail_truncated_events_total', values: 5+0x60}
      - {series: 'podtrail_collect_events_total{cluster="prod",instance="a"}', values: 0+6x60}
      - {series: 'podtrail_collect_events_total{cluster="prod",instance="idle"}', values: 0+0x60}
      - {series: 'podtrail_collect_requests_total{code="200"}', values: 0+2x60}
      - {series: 'podtrail_collect_requests_total{code="503"}', values: 0+0x55 1+0x4}
      - {series: 'podtrail_collect_dropped_events_total{cluster="prod"}', values: 0+0x60}
      - {series: 'podtrail_cluster_last_event_timestamp_seconds{cluster="prod"}', values: 0+60x60}
      - {series: 'podtrail_notify_last_round_timestamp_seconds', values: 0+60x50 3000+0x9}
      - {series: 'podtrail_notify_failures_total{route="chat"}', values: 0+0x55 1+0x4}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: []

  - name: Nothing is scraped
    interval: 1m
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="PodtrailNotStreaming"}', value: 1}

  - name: The store is away, and events pile up
    interval: 1m
    input_series:
      - {series: 'podtrail_shards{instance="a"}', values: 1+0x60}
      - {series: 'podtrail_commit_age_seconds{instance="a"}', values: 0+60x60}
      - {series: 'podtrail_lag_messages{partition="0"}', values: 0+1000x60}
      - {series: 'podtrail_events_total', values: 7+0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="PodtrailFallingBehind"}', value: 1}
          - {labels: '{alertname="PodtrailNoEvents"}', value: 1}
          - {labels: '{alertname="PodtrailNotCommitting"}', value: 1}

  - name: Two writers, bad input, and a gap met before the first scrape
    interval: 1m
    input_series:
      - {series: 'podtrail_shards{instance="a"}', values: 1+0x60}
      - {series: 'podtrail_commits_total{outcome="lost"}', values: 0+1x60}
      - {series: 'podtrail_events_total', values: 0+1000x60}
      - {series: 'podtrail_late_events_total', values: 0+100x60}
      - {series: 'podtrail_rejects_total', values: 0+1x60}
      - {series: 'podtrail_truncated_events_total', values: 0+1x60}
      - {series: 'podtrail_expired_messages_total', values: _x30 500+0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="PodtrailCommitsLost"}', value: 1}
          - {labels: '{alertname="PodtrailEventsLate"}', value: 1}
          - {labels: '{alertname="PodtrailEventsTruncated"}', value: 1}
          - {labels: '{alertname="PodtrailMessagesExpired"}', value: 1}
          - {labels: '{alertname="PodtrailRecordsRejected"}', value: 1}

  - name: One cluster has a wrong token, and another huge events
    interval: 1m
    input_series:
      - {series: 'podtrail_shards{instance="a"}', values: 1+0x60}
      - {series: 'podtrail_collect_events_total{cluster="prod"}', values: 9+0x60}
      - {series: 'podtrail_collect_requests_total{code="401"}', values: 0+2x60}
      - {series: 'podtrail_collect_dropped_events_total{cluster="lab"}', values: 0+1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="PodtrailBatchesRefused"}', value: 1}
          - {labels: '{alertname="PodtrailClusterSilent"}', value: 1}
          - {labels: '{alertname="PodtrailEventsDropped"}', value: 1}

  - name: One of two clusters goes quiet, a receiver is down, and then the lake cannot be read
    interval: 1m
    input_series:
      - {series: 'podtrail_shards{instance="a"}', values: 1+0x60}
      - {series: 'podtrail_cluster_last_event_timestamp_seconds{cluster="prod"}', values: 0+60x60}
      - {series: 'podtrail_cluster_last_event_timestamp_seconds{cluster="lab"}', values: 0+60x30 1800+0x29}
      - {series: 'podtrail_notify_failures_total{route="chat"}', values: 0+1x60}
      - {series: 'podtrail_notify_last_round_timestamp_seconds', values: 0+60x20 1200+0x39}
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="PodtrailAlertsWaiting"}', value: 1}
          - {labels: '{alertname="PodtrailClusterQuiet"}', value: 1}
          - {labels: '{alertname="PodtrailNotNotifying"}', value: 1}
