uses = ['base', 'perf', 'host', 'sources', 'ship']
sources = files(
  'companions.c', 'containers.c', 'doctor.c', 'sampling.c', 'streams.c',
)
