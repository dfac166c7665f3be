uses = ['base']
sources = files(
  'kernel.c', 'tail_header.c', 'tail_size.c',
)
