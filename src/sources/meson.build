uses = ['base', 'ring', 'model', 'perf', 'host', 'binary', 'resolve', 'capture']
sources = files(
  'sources.c',
  'counters/cgroup_counters.c',
  'cpu/cpu.c',
  'events/deaths.c', 'events/events.c', 'events/oom_victims.c',
  'faults/faults.c',
  'marks/arena_file.c', 'marks/arenas.c', 'marks/records.c', 'marks/source.c', 'marks/tenant.c',
  'marks/writers.c',
  'rdma/rdma.c',
  'regions/regions.c', 'regions/round.c',
  'waits/bpf/by_bpf.c', 'waits/bpf/cgroup_totals.c', 'waits/bpf/hooks.c', 'waits/bpf/ongoing.c',
  'waits/bpf/program.c', 'waits/bpf/record.c',
  'waits/by_switches.c', 'waits/container_totals.c', 'waits/polled_stacks.c', 'waits/registers.c',
  'waits/stack_reader.c', 'waits/waits.c',
)

# An object uses no architecture's headers, so a cross build makes it the same way.
compile_bpf = [
  find_program('clang', native: true), '-target', 'bpfel', '-O2', '-g', '-ffreestanding',
  '-Wall', get_option('werror') ? '-Werror' : [],
  '-idirafter', libbpf.get_variable('includedir'),
  '-ffile-prefix-map=' + meson.project_build_root() + '=.',
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]
list_bytes = ['sh', '-c', 'od -An -v -tu1 "$0" | sed -E "s/[0-9]+/&,/g"', '@INPUT@']

waits_object = custom_target(
  input: 'waits/bpf/waits.bpf.c',
  output: 'waits.bpf.o',
  depfile: 'waits.bpf.d',
  command: compile_bpf,
)
sources += custom_target(
  input: waits_object,
  output: 'waits_object.h',
  command: list_bytes,
  capture: true,
)

# It needs only a part of the waits' scope.bpf.h.
victims_object = custom_target(
  input: 'events/oom_victims.bpf.c',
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
