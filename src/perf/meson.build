sources += files(
  'record.c',
  'sample.c',
)
