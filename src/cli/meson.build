cli_sources = files(
  'command.c',
  'commands.c',
  'events.c',
  'help.c',
  'main.c',
  'message.c',
  'rdma.c',
  'reading.c',
  'report.c',
)
