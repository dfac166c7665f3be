sources += files(
  'event_json.c',
  'json.c',
  'table.c',
  'terminal.c',
)
