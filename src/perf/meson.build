sources += files(
  'open.c',
  'record.c',
  'sample.c',
)
