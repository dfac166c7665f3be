sources += files(
  'companions.c', 'containers.c', 'doctor.c', 'sampling.c', 'streams.c',
)
