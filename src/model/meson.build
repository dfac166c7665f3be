uses = ['base']
sources = files(
  'catalog.c', 'event.c', 'fields.c', 'frequency.c', 'incident.c', 'meta.c', 'pattern.c',
  'rdma_counter.c', 'region.c', 'translator.c',
)
