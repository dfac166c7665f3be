uses = ['base', 'ring', 'model', 'host', 'capture', 'sources', 'store', 'ship']
sources = files(
  'child.c', 'description.c', 'directory.c', 'fleet.c', 'late_waits.c', 'memory_trim.c',
  'previous_history.c', 'process_setup.c', 'recorder.c', 'saver.c', 'sd_notify.c', 'settings.c',
  'budgets/budget.c', 'budgets/governor.c',
  'control/client.c', 'control/server.c', 'control/status.c',
  'metrics/exposition.c', 'metrics/listener.c', 'metrics/publisher.c',
  'triggers/alarms.c', 'triggers/detect.c', 'triggers/hook.c', 'triggers/quota.c',
  'triggers/rule.c', 'triggers/triggers.c',
)
