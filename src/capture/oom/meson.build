# It needs only a part of the waits' scope.bpf.h.
victims_object = custom_target(
  input: 'victims.bpf.c',
  output: 'victims.bpf.o',
  depfile: 'victims.bpf.d',
  command: compile_bpf + ['-Wno-unused-function'],
)
sources += custom_target(
  input: victims_object,
  output: 'victims_object.h',
  command: list_bytes,
  capture: true,
)
sources += files('victims.c')
