# Prometheus alert rules for Spillway: name this file under `rule_files`. See docs/operations.md.
groups:
  - name: spillway
    rules:
      # A burst drains by itself, so only a connection that does not keep up raises this.
      - alert: SpillwaySlowSubscriber
        expr: >
          spillway_backlogs{cause="transport"} > 0
          and ignoring (cause) sum without (policy) (spillway_slow_sessions) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "A subscriber in {{ $labels.realm }} does not keep up. The console names it."

      # At a low rate of events, the kernel's buffers keep such a subscriber from having a backlog.
      - alert: SpillwayStalledSubscriber
        expr: spillway_stalled_sessions > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "A subscriber in {{ $labels.realm }} does not read its events. The console names it."

      # A client that leaves with events queued is no fault of the router's.
      - alert: SpillwayDroppingEvents
        expr: increase(spillway_events_dropped_total{reason!="session_ended"}[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.realm }} drops events: {{ $labels.reason }}."

      - alert: SpillwayNotRetainingEvents
        expr: increase(spillway_retained_dropped_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Late subscribers in {{ $labels.realm }} miss retained events: {{ $labels.reason }}."

      - alert: SpillwayEvictingSessions
        expr: increase(spillway_evictions_total[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.realm }} has evicted a session: {{ $labels.reason }}."

      - alert: SpillwayDiskBudgetNearlyUsed
        expr: >
          spillway_overflow_used_bytes{medium="disk"}
          > 0.8 * spillway_overflow_budget_bytes{medium="disk"}
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Backlogs fill over 80% of the disk budget. At 100%, sessions are evicted."

      - alert: SpillwayPacingPublishers
        expr: increase(spillway_pacings_total[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Spilling is slower than the publishers of {{ $labels.realm }}, who have to wait."

      - alert: SpillwayConnectionsNearLimit
        expr: spillway_connections > 0.9 * spillway_max_connections
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 90% of max_connections are in use."

      - alert: SpillwayLoginsRefused
        expr: sum without (reason) (rate(spillway_logins_refused_total[5m])) > 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.realm }} refuses more than one login a second."

      - alert: SpillwayTopicsWithoutProvider
        expr: spillway_listen_unowned_topics > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "No provider accepts {{ $value }} wanted topics in {{ $labels.realm }}."

      - alert: SpillwayStoreDown
        expr: spillway_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The store of the streams of {{ $labels.realm }} fails or does not answer."

      - alert: SpillwayDeadLetters
        expr: spillway_queue_events{state="dead"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Queues of the stream {{ $labels.stream }} hold {{ $value }} dead letters."
