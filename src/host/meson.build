sources += files(
  'cpus.c',
  'mapped_file.c',
  'mount.c',
  'proc.c',
  'tracefs.c',
)
