sources += files(
  'catalog.c',
  'event.c',
  'meta.c',
  'rdma_counter.c',
  'region.c',
  'translator.c',
)
