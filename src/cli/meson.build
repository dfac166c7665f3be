cli_sources = files(
  'command.c',
  'commands.c',
  'events.c',
  'extract.c',
  'help.c',
  'info.c',
  'main.c',
  'message.c',
  'rdma.c',
  'reading.c',
  'report.c',
)
