sources += files(
  'mount.c',
  'tracefs.c',
)
