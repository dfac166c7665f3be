sources += files(
  'kernel.c',
)
