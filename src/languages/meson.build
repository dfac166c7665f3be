uses = ['base', 'model', 'host', 'binary', 'confined']
sources = files(
  'code_cache.c', 'image.c', 'instance.c', 'live_memory.c', 'memory.c', 'readers.c', 'symbols.c',
  'hotspot/activity.c', 'hotspot/blobs.c', 'hotspot/counters.c', 'hotspot/hotspot.c',
  'hotspot/layout.c', 'hotspot/methods.c', 'hotspot/reuse.c', 'hotspot/scopes.c', 'hotspot/sites.c',
  'hotspot/threads.c', 'hotspot/x86_code.c', 'hotspot/x86_frames.c',
  'perf_map/advice.c', 'perf_map/growth.c', 'perf_map/history.c', 'perf_map/live.c',
  'perf_map/live_file.c', 'perf_map/map.c', 'perf_map/recorded.c',
  'perl/perl.c',
  'php/php.c',
  'python/lines.c', 'python/python.c', 'python/versions.c',
  'ruby/ruby.c', 'ruby/versions.c',
  'v8/code.c', 'v8/frames.c', 'v8/functions.c', 'v8/heap.c', 'v8/instructions.c', 'v8/layout.c',
  'v8/naming.c', 'v8/positions.c', 'v8/scripts.c', 'v8/v8.c', 'v8/witnesses.c',
  'walk/merge.c',
)
