uses = ['base', 'ring', 'model', 'host', 'control', 'confined', 'capture', 'sources', 'store', 'ship']
sources = files(
  'archiver.c', 'directory.c', 'fleet.c', 'previous_history.c', 'recorder.c', 'settings.c',
  'budgets/budget.c', 'budgets/governor.c', 'budgets/memory_trim.c',
  'control/server.c', 'control/status.c',
  'metrics/exposition.c', 'metrics/listener.c', 'metrics/publisher.c',
  'process/child.c', 'process/sd_notify.c', 'process/setup.c',
  'push/long_waits.c', 'push/period.c', 'push/pusher.c', 'push/sender.c', 'push/settings.c',
  'snapshots/description.c', 'snapshots/late_waits.c', 'snapshots/quota.c', 'snapshots/saver.c',
  'triggers/alarms.c', 'triggers/crash_loop.c', 'triggers/matcher.c', 'triggers/rule.c',
  'triggers/series.c', 'triggers/stall.c', 'triggers/triggers.c',
)
