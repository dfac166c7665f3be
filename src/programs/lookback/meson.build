uses = [
  'base', 'model', 'perf', 'host', 'control', 'sandbox', 'recorder', 'doctor',
  'read', 'extract', 'output',
]
cli_sources = files(
  'command.c', 'commands.c', 'config.c', 'config_text.c', 'heap.c', 'help.c', 'message.c',
  'reading.c', 'recording.c',
  'commands/diff.c', 'commands/doctor.c', 'commands/events.c', 'commands/explain.c',
  'commands/export.c', 'commands/extract.c', 'commands/info.c', 'commands/pause.c',
  'commands/rdma.c', 'commands/record.c', 'commands/recover.c', 'commands/reload.c',
  'commands/report.c', 'commands/run.c', 'commands/snap.c', 'commands/status.c', 'commands/top.c',
  'commands/view.c',
  'top/session.c', 'top/source.c', 'top/worker.c',
)
cli_dependencies = [dependency('inih')]
foreach name : uses
  cli_dependencies += layers[name]
endforeach
