# For `promtool test rules`: each alert fires on its trouble, and not on what only resembles it.
rule_files: [../../examples/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'spillway_backlogs{realm="slow",cause="transport"}', values: 1x10 }
      - { series: 'spillway_slow_sessions{realm="slow",policy="notify"}', values: 1x10 }
      - { series: 'spillway_backlogs{realm="bursty",cause="burst"}', values: 9x10 }
      - { series: 'spillway_backlogs{realm="bursty",cause="transport"}', values: 0x10 }
      - { series: 'spillway_slow_sessions{realm="bursty",policy="notify"}', values: 9x10 }
      - { series: 'spillway_backlogs{realm="busy",cause="transport"}', values: 3x10 }
      - { series: 'spillway_slow_sessions{realm="busy",policy="notify"}', values: 0x10 }
      - { series: 'spillway_stalled_sessions{realm="hung"}', values: 1x10 }
      - { series: 'spillway_stalled_sessions{realm="hiccup"}', values: 0x8 1x1 }
      - { series: 'spillway_events_dropped_total{realm="a",reason="conflate"}', values: 0+5x10 }
      - { series: 'spillway_events_dropped_total{realm="a",reason="session_ended"}', values: 0+5x10 }
      - { series: 'spillway_retained_dropped_total{realm="a",reason="max_retained"}', values: 0+5x10 }
      - { series: 'spillway_retained_dropped_total{realm="a",reason="audiences"}', values: 0x10 }
      - { series: 'spillway_evictions_total{realm="a",reason="disk_budget"}', values: 0x7 1x2 }
      - { series: 'spillway_evictions_total{realm="a",reason="max_age"}', values: 0 1x9 }
      - { series: 'spillway_overflow_used_bytes{instance="full",medium="disk"}', values: 81x10 }
      - { series: 'spillway_overflow_budget_bytes{instance="full",medium="disk"}', values: 100x10 }
      - { series: 'spillway_overflow_used_bytes{instance="off",medium="disk"}', values: 0x10 }
      - { series: 'spillway_overflow_budget_bytes{instance="off",medium="disk"}', values: 0x10 }
      - { series: 'spillway_pacings_total{realm="a"}', values: 0+1x10 }
      - { series: 'spillway_pacings_total{realm="once"}', values: 0x8 1x1 }
      - { series: 'spillway_connections{instance="full"}', values: 95x10 }
      - { series: 'spillway_max_connections{instance="full"}', values: 100x10 }
      - { series: 'spillway_connections{instance="roomy"}', values: 95x10 }
      - { series: 'spillway_max_connections{instance="roomy"}', values: 1000x10 }
      - { series: 'spillway_logins_refused_total{realm="a",reason="authentication_denied"}', values: 0+120x10 }
      - { series: 'spillway_logins_refused_total{realm="b",reason="authentication_denied"}', values: 0+2x10 }
      - { series: 'spillway_listen_unowned_topics{realm="a"}', values: 4x10 }
      - { series: 'spillway_listen_unowned_topics{realm="failing_over"}', values: 0x8 4x1 }
      - { series: 'spillway_store_up{realm="a"}', values: 0x10 }
      - { series: 'spillway_store_up{realm="b"}', values: 1x10 }
      - { series: 'spillway_queue_events{stream="orders",state="dead"}', values: 2x10 }
      - { series: 'spillway_queue_events{stream="orders",state="pending"}', values: 7x10 }
    promql_expr_test:
      - eval_time: 10m
        expr: sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        exp_samples:
          - { value: 1, labels: '{alertname="SpillwaySlowSubscriber",realm="slow",cause="transport"}' }
          - { value: 1, labels: '{alertname="SpillwayStalledSubscriber",realm="hung"}' }
          - { value: 1, labels: '{alertname="SpillwayDroppingEvents",realm="a",reason="conflate"}' }
          - { value: 1, labels: '{alertname="SpillwayNotRetainingEvents",realm="a",reason="max_retained"}' }
          - { value: 1, labels: '{alertname="SpillwayEvictingSessions",realm="a",reason="disk_budget"}' }
          - { value: 1, labels: '{alertname="SpillwayDiskBudgetNearlyUsed",instance="full",medium="disk"}' }
          - { value: 1, labels: '{alertname="SpillwayPacingPublishers",realm="a"}' }
          - { value: 1, labels: '{alertname="SpillwayConnectionsNearLimit",instance="full"}' }
          - { value: 1, labels: '{alertname="SpillwayLoginsRefused",realm="a"}' }
          - { value: 1, labels: '{alertname="SpillwayTopicsWithoutProvider",realm="a"}' }
          - { value: 1, labels: '{alertname="SpillwayStoreDown",realm="a"}' }
          - { value: 1, labels: '{alertname="SpillwayDeadLetters",stream="orders",state="dead"}' }
