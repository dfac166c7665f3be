sources += files(
  'cpus.c',
  'mapped_file.c',
  'mount.c',
  'proc.c',
  'rdma.c',
  'rdma_guard.c',
  'tracefs.c',
)
