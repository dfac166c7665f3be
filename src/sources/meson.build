uses = ['base', 'ring', 'model', 'perf', 'host', 'binary', 'languages', 'resolve', 'capture']
libraries = [dependency('nettle')]
sources = files(
  'sources.c',
  'counters/cgroup_counters.c',
  'cpu/cpu.c', 'cpu/thinning.c',
  'devices/devices.c', 'devices/owners.c', 'devices/program.c', 'devices/totals.c',
  'events/deaths.c', 'events/deaths_by_bpf.c', 'events/events.c',
  'faults/faults.c',
  'marks/arena_file.c', 'marks/arenas.c', 'marks/records.c', 'marks/source.c', 'marks/tenant.c',
  'marks/trace_ids.c', 'marks/writers.c',
  'memory/census.c', 'memory/holders.c', 'memory/hooks.c', 'memory/memory.c', 'memory/pages.c',
  'memory/reclaim.c', 'memory/round.c', 'memory/survey.c',
  'processes/command_lines.c', 'processes/lifecycle.c', 'processes/processes.c',
  'processes/storms.c', 'processes/workload.c',
  'rdma/rdma.c',
  'regions/regions.c', 'regions/round.c',
  'waits/bpf/by_bpf.c', 'waits/bpf/cgroup_totals.c', 'waits/bpf/irq_work.c',
  'waits/bpf/ongoing.c', 'waits/bpf/program.c', 'waits/bpf/record.c', 'waits/bpf/waker_stacks.c',
  'waits/by_switches.c', 'waits/container_totals.c', 'waits/polled_stacks.c', 'waits/registers.c',
  'waits/targets/calls.c', 'waits/targets/target.c',
  'waits/stack_reader.c', 'waits/waits.c',
)

# The kernel shows the first 8 letters of a name on some of the program's maps.
foreach name, program : {
  'lookback_deaths': 'events/deaths.bpf.c',
  'lookback_io': 'devices/devices.bpf.c',
  'lookback_memory': 'memory/hooks.bpf.c',
  'lookback_waits': 'waits/bpf/waits.bpf.c',
}
  object = custom_target(
    input: program, output: name + '.o', depfile: name + '.d', command: compile_bpf,
  )
  sources += custom_target(
    input: object, output: name + '.skel.h', capture: true,
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name],
  )
endforeach
