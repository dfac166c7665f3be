sources += files(
  'capture.c',
  'cgroup_counters.c',
  'cpu.c',
  'errand.c',
  'inspect.c',
  'processes.c',
  'rings.c',
  'sampler.c',
  'scope.c',
  'settings.c',
  'sources.c',
)
subdir('waits')
