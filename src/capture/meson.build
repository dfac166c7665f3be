uses = ['base', 'ring', 'model', 'perf', 'host', 'resolve']
sources = files(
  'capture.c', 'event_settings.c', 'settings.c',
  'processes/held_mounts.c', 'processes/inspect.c', 'processes/processes.c', 'processes/set_id.c',
  'processes/unmapped.c',
  'sampler/harvest.c', 'sampler/paced.c', 'sampler/ring_budget.c', 'sampler/rings.c',
  'sampler/sampler.c', 'sampler/slices.c', 'sampler/slowdown.c',
  'scope/container_search.c', 'scope/scope.c',
)
