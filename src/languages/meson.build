uses = ['base', 'model', 'binary']
sources = files(
  'perf_map/growth.c', 'perf_map/history.c', 'perf_map/map.c',
)
