uses = ['base', 'perf', 'host', 'confined', 'capture', 'sources', 'ship']
sources = files(
  'check.c', 'companions.c', 'containers.c', 'doctor.c', 'sampling.c', 'streams.c',
)
