uses = ['base', 'ring', 'model', 'perf', 'host', 'binary', 'languages', 'resolve']
sources = files(
  'capture.c', 'context.c', 'event_settings.c', 'far_end.c', 'settings.c', 'source.c',
  'bpf/filter.c', 'bpf/kernel_types.c', 'bpf/program.c', 'bpf/sampling.c', 'bpf/tenant_roots.c',
  'bpf/walkers.c',
  'processes/bpf/decode.c', 'processes/bpf/hooks.c', 'processes/bpf/ring.c',
  'processes/held_mounts.c', 'processes/inspect.c', 'processes/processes.c', 'processes/refusals.c',
  'processes/moved_text.c', 'processes/set_id.c', 'processes/unmapped.c',
  'sampler/bpf_samples.c', 'sampler/harvest.c', 'sampler/paced.c', 'sampler/ring_budget.c',
  'sampler/rings.c', 'sampler/sampler.c', 'sampler/slices.c', 'sampler/slowdown.c',
  'scope/container_search.c', 'scope/scope.c',
)
libraries = [libbpf]

# For BPF programs. An object uses no architecture's headers, so a cross build makes it
# the same way.
compile_bpf = [
  find_program('clang', native: true), '-target', 'bpfel', '-O2', '-g', '-ffreestanding',
  '-Wall', get_option('werror') ? '-Werror' : [],
  '-I', '@SOURCE_ROOT@/src', '-idirafter', libbpf.get_variable('includedir'),
  '-ffile-prefix-map=' + meson.project_build_root() + '=.',
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]
# Only root has /usr/sbin in its PATH.
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true)

foreach name, program : {
  'lookback_filter': 'bpf/filter.bpf.c',
  'lookback_sample': 'bpf/sampling.bpf.c',
  'lookback_tasks': 'processes/bpf/hooks.bpf.c',
}
  object = custom_target(
    input: program, output: name + '.o', depfile: name + '.d', command: compile_bpf,
  )
  sources += custom_target(
    input: object, output: name + '.skel.h', capture: true,
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name],
  )
endforeach
