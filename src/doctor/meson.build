uses = ['base', 'perf', 'host', 'confined', 'resolve', 'capture', 'sources', 'ship']
sources = files(
  'check.c', 'companions.c', 'containers.c', 'doctor.c', 'runtimes.c', 'sampling.c', 'streams.c',
)
