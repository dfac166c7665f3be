sources += files(
  'kernel.c',
  'tail_header.c',
)
