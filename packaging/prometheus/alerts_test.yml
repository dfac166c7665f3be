# promtool test rules alerts_test.yml
# Host a has the trouble, and b only looks as if it had. A check without exp_alerts expects none.
rule_files: [alerts.yml]

tests:
  # Another job is none of our business.
  - interval: 1m
    input_series:
      - series: up{instance="a",job="lookback"}
        values: 1 0x10
      - series: up{instance="b",job="node"}
        values: 0x11
    alert_rule_test:
      - {alertname: LookbackDown, eval_time: 5m}
      - alertname: LookbackDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning, job: lookback}
            exp_annotations:
              summary: a does not answer. Is its recorder running?

  # A short stall passes.
  - interval: 1m
    input_series:
      - series: lookback_loop_silent_seconds{instance="a"}
        values: 0 0 59+60x5
      - series: lookback_loop_silent_seconds{instance="b"}
        values: 0 0 0 45 0x4
    alert_rule_test:
      - {alertname: LookbackStuck, eval_time: 2m}
      - alertname: LookbackStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The recorder on a is stuck, and records nothing.

  # One restart is an upgrade.
  - interval: 1m
    input_series:
      - series: lookback_start_time_seconds{instance="a"}
        values: 0 50 110 170x40
      - series: lookback_start_time_seconds{instance="b"}
        values: 0 50x40
    alert_rule_test:
      - {alertname: LookbackRestarting, eval_time: 2m}
      - alertname: LookbackRestarting
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The recorder on a keeps restarting.
      - {alertname: LookbackRestarting, eval_time: 40m}

  # A short pause is meant.
  - interval: 1m
    input_series:
      - series: lookback_paused{instance="a"}
        values: 1x40
      - series: lookback_paused{instance="b"}
        values: 1x20 0x20
    alert_rule_test:
      - {alertname: LookbackPaused, eval_time: 29m}
      - alertname: LookbackPaused
        eval_time: 31m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The recorder on a was left paused. Run lookback resume.

  # It is the share that counts.
  - interval: 1m
    input_series:
      - series: lookback_events_total{instance="a",stream="cpu"}
        values: 0+6000x20
      - series: lookback_lost_events_total{instance="a",stream="cpu"}
        values: 0+120x20
      - series: lookback_events_total{instance="b",stream="cpu"}
        values: 0+600000x20
      - series: lookback_lost_events_total{instance="b",stream="cpu"}
        values: 0+120x20
    alert_rule_test:
      - {alertname: LookbackLosingEvents, eval_time: 9m}
      - alertname: LookbackLosingEvents
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning, stream: cpu}
            exp_annotations:
              summary: a loses over 1% of its cpu stream.

  # A long history takes long to fill.
  - interval: 1m
    input_series:
      - series: lookback_history_seconds{instance="a"}
        values: 300x50
      - series: lookback_history_covered_seconds{instance="a"}
        values: 100x50
      - series: lookback_start_time_seconds{instance="a"}
        values: 0x50
      - series: lookback_history_seconds{instance="b"}
        values: 86400x50
      - series: lookback_history_covered_seconds{instance="b"}
        values: 0+60x50
      - series: lookback_start_time_seconds{instance="b"}
        values: 0x50
    alert_rule_test:
      - {alertname: LookbackHistoryShort, eval_time: 33m}
      - alertname: LookbackHistoryShort
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, severity: info}
            exp_annotations:
              summary: a keeps under half its --history. Raise --history-size.

  # A rate that was asked for is not a lowered one.
  - interval: 1m
    input_series:
      - series: lookback_sampling_frequency_hertz{instance="a"}
        values: 99 49x40
      - series: lookback_configured_frequency_hertz{instance="a"}
        values: 99x41
      - series: lookback_sampling_frequency_hertz{instance="b"}
        values: 19x41
      - series: lookback_configured_frequency_hertz{instance="b"}
        values: 19x41
    alert_rule_test:
      - {alertname: LookbackRateLowered, eval_time: 30m}
      - alertname: LookbackRateLowered
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: a, severity: info}
            exp_annotations:
              summary: a samples at only 49 Hz, to keep to its budget.

  # A trigger in its cooldown saves none.
  - interval: 1m
    input_series:
      - series: lookback_triggers_total{instance="a",kind="oom",outcome="saved"}
        values: 0 0 1x20
      - series: lookback_triggers_total{instance="a",kind="oom",outcome="suppressed"}
        values: 0+1x22
    alert_rule_test:
      - {alertname: LookbackSnapshotSaved, eval_time: 1m}
      - alertname: LookbackSnapshotSaved
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, severity: info, kind: oom, outcome: saved}
            exp_annotations:
              summary: a has a new oom snapshot.
      - {alertname: LookbackSnapshotSaved, eval_time: 15m}

  # Nor is that a failure.
  - interval: 1m
    input_series:
      - series: lookback_triggers_total{instance="a",kind="crash",outcome="failed"}
        values: 0 0 1x40
      - series: lookback_triggers_total{instance="a",kind="crash",outcome="suppressed"}
        values: 0+1x42
    alert_rule_test:
      - {alertname: LookbackSnapshotNotSaved, eval_time: 1m}
      - alertname: LookbackSnapshotNotSaved
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning, kind: crash, outcome: failed}
            exp_annotations:
              summary: A crash trigger on a got no snapshot.
      - {alertname: LookbackSnapshotNotSaved, eval_time: 35m}

  - interval: 1m
    input_series:
      - series: lookback_archive_failures_total{instance="a"}
        values: 0 0 1x40
      - series: lookback_archive_failures_total{instance="b"}
        values: 2x42
    alert_rule_test:
      - {alertname: LookbackArchiveFailing, eval_time: 1m}
      - alertname: LookbackArchiveFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: a cannot add to its archive. lookback status says why.
      - {alertname: LookbackArchiveFailing, eval_time: 35m}

  # Keys that are being rotated may be refused for a moment.
  - interval: 1m
    input_series:
      - series: lookback_upload_refused{instance="a"}
        values: 1x15
      - series: lookback_upload_refused{instance="b"}
        values: 1 1 0x13
    alert_rule_test:
      - {alertname: LookbackUploadsRefused, eval_time: 9m}
      - alertname: LookbackUploadsRefused
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The storage refuses a. lookback status says why.

  # A refusal has its own alert.
  - interval: 1m
    input_series:
      - series: lookback_upload_queue_age_seconds{instance="a"}
        values: 0+60x45
      - series: lookback_upload_refused{instance="a"}
        values: 0x45
      - series: lookback_upload_queue_age_seconds{instance="b"}
        values: 0+60x45
      - series: lookback_upload_refused{instance="b"}
        values: 1x45
    alert_rule_test:
      - {alertname: LookbackUploadsDelayed, eval_time: 30m}
      - alertname: LookbackUploadsDelayed
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: A snapshot on a has waited over 30 minutes for its upload.

  # A loss while it runs.
  - interval: 1m
    input_series:
      - series: lookback_upload_lost_snapshots_total{instance="a"}
        values: 0x40 1x40
      - series: lookback_start_time_seconds{instance="a"}
        values: 0x81
    alert_rule_test:
      - {alertname: LookbackUploadLost, eval_time: 39m}
      - alertname: LookbackUploadLost
        eval_time: 45m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: A snapshot on a will never be uploaded.
      - {alertname: LookbackUploadLost, eval_time: 80m}

  # And one that it finds as it starts.
  - interval: 1m
    input_series:
      - series: lookback_upload_lost_snapshots_total{instance="a"}
        values: _x5 1x40
      - series: lookback_start_time_seconds{instance="a"}
        values: _x5 290x40
    alert_rule_test:
      - {alertname: LookbackUploadLost, eval_time: 4m}
      - alertname: LookbackUploadLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: A snapshot on a will never be uploaded.
      - {alertname: LookbackUploadLost, eval_time: 40m}

  # Tables that fall behind, a backlog that shrinks, and a stretch that is lost.
  - interval: 1m
    input_series:
      - series: lookback_table_stretches_waiting{instance="a"}
        values: 0x10 1+1x60
      - series: lookback_table_stretches_waiting{instance="b"}
        values: 300-2x70
      - series: lookback_table_stretches_total{instance="c",outcome="lost"}
        values: 0x40 1x30
    alert_rule_test:
      - {alertname: LookbackTablesIncomplete, eval_time: 35m}
      - alertname: LookbackTablesIncomplete
        eval_time: 60m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The tables of a are behind or have a hole. lookback status says why.
          - exp_labels: {instance: c, severity: warning}
            exp_annotations:
              summary: The tables of c are behind or have a hole. lookback status says why.

  - interval: 1m
    input_series:
      - series: lookback_push_events_total{instance="a",outcome="pushed"}
        values: 0+100x60
      - series: lookback_push_events_total{instance="a",outcome="dropped"}
        values: 0x20 7x40
      - series: lookback_push_rejected_profiles_total{instance="b"}
        values: 0x20 1x40
    alert_rule_test:
      - {alertname: LookbackPushesDropped, eval_time: 19m}
      - alertname: LookbackPushesDropped
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: a, outcome: dropped, severity: warning}
            exp_annotations:
              summary: Profiles from a do not reach their receiver.
          - exp_labels: {instance: b, severity: warning}
            exp_annotations:
              summary: Profiles from b do not reach their receiver.
      - {alertname: LookbackPushesDropped, eval_time: 40m}
