uses = ['base']
sources = files(
  'catalog.c', 'column.c', 'counter.c', 'event.c', 'fields.c', 'frequency.c', 'incident.c', 'language.c',
  'meta.c', 'pattern.c', 'rdma_counter.c', 'region.c', 'resolution.c', 'stream.c', 'table_files.c', 'tenant.c', 'translator.c',
)
