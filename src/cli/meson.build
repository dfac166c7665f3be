cli_sources = files(
  'command.c',
  'commands.c',
  'help.c',
  'main.c',
  'message.c',
  'rdma.c',
)
