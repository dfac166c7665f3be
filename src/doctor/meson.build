uses = ['base', 'perf', 'host', 'sources', 'ship']
sources = files(
  'check.c', 'companions.c', 'containers.c', 'doctor.c', 'sampling.c', 'streams.c',
)
