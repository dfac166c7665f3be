uses = ['base', 'model', 'host', 'binary']
sources = files(
  'perf_map/advice.c', 'perf_map/growth.c', 'perf_map/history.c', 'perf_map/live.c',
  'perf_map/live_file.c', 'perf_map/map.c', 'perf_map/recorded.c',
)
