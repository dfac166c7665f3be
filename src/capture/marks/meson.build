sources += files(
  'arena_file.c',
  'arenas.c',
  'records.c',
  'source.c',
  'tenant.c',
  'writers.c',
)
