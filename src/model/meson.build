sources += files(
  'catalog.c',
  'event.c',
  'incident.c',
  'meta.c',
  'rdma_counter.c',
  'region.c',
  'translator.c',
)
