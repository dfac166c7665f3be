# Alert rules for recorders that run with --metrics. Name this file under rule_files, and call the
# scrape job "lookback". alerts_test.yml has a case for each.
groups:
  - name: lookback
    rules:
      - alert: LookbackDown
        expr: up{job="lookback"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Is its recorder running?"

      - alert: LookbackStuck
        expr: lookback_loop_silent_seconds > 30
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The recorder on {{ $labels.instance }} is stuck, and records nothing."

      - alert: LookbackRestarting
        expr: changes(lookback_start_time_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "The recorder on {{ $labels.instance }} keeps restarting."

      - alert: LookbackPaused
        expr: lookback_paused == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The recorder on {{ $labels.instance }} was left paused. Run lookback resume."

      - alert: LookbackLosingEvents
        expr: >
          rate(lookback_lost_events_total[5m])
          / (rate(lookback_lost_events_total[5m]) + rate(lookback_events_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses over 1% of its {{ $labels.stream }} stream."

      - alert: LookbackHistoryShort
        expr: >
          lookback_history_covered_seconds < lookback_history_seconds / 2
          and time() - lookback_start_time_seconds > lookback_history_seconds
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} keeps under half its --history. Raise --history-size."

      - alert: LookbackArchiveFailing
        expr: increase(lookback_archive_failures_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot add to its archive. lookback status says why."

      - alert: LookbackRateLowered
        expr: lookback_sampling_frequency_hertz < lookback_configured_frequency_hertz
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} samples at only {{ $value }} Hz, to keep to its budget."

      - alert: LookbackSnapshotSaved
        expr: increase(lookback_triggers_total{outcome="saved"}[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has a new {{ $labels.kind }} snapshot."

      - alert: LookbackSnapshotNotSaved
        expr: increase(lookback_triggers_total{outcome=~"failed|missed"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} trigger on {{ $labels.instance }} got no snapshot."

      - alert: LookbackUploadsRefused
        expr: lookback_upload_refused == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The storage refuses {{ $labels.instance }}. lookback status says why."

      - alert: LookbackUploadsDelayed
        expr: lookback_upload_queue_age_seconds > 1800 unless lookback_upload_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A snapshot on {{ $labels.instance }} has waited over 30 minutes for its upload."

      # A recorder counts what was removed in its absence before the first scrape, which increase()
      # cannot see.
      - alert: LookbackUploadLost
        expr: >
          increase(lookback_upload_lost_snapshots_total[30m]) > 0
          or (lookback_upload_lost_snapshots_total > 0
              and time() - lookback_start_time_seconds < 1800)
        labels: {severity: warning}
        annotations:
          summary: "A snapshot on {{ $labels.instance }} will never be uploaded."

      - alert: LookbackTablesIncomplete
        expr: >
          min_over_time(lookback_table_stretches_waiting[30m]) > 0
          and delta(lookback_table_stretches_waiting[30m]) > 0
          or sum without (outcome) (increase(lookback_table_stretches_total{outcome="lost"}[30m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The tables of {{ $labels.instance }} are behind or have a hole. lookback status says why."

      - alert: LookbackPushesDropped
        expr: >
          increase(lookback_push_events_total{outcome="dropped"}[10m]) > 0
          or increase(lookback_push_rejected_profiles_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Profiles from {{ $labels.instance }} do not reach their receiver."
