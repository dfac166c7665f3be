uses = ['base', 'model', 'perf', 'host', 'binary', 'languages']
sources = files(
  'jit.c', 'jit_file.c', 'queue.c', 'resolver.c',
  'files/binary_cache.c', 'files/binary_readers.c', 'files/files.c',
  'kernel/bpf_programs.c', 'kernel/frames.c', 'kernel/kallsyms.c', 'kernel/names.c',
  'stacks/deferred_samples.c', 'stacks/frames.c', 'stacks/live_stacks.c', 'stacks/stack_cache.c',
  'stacks/stacks.c',
  'tasks/cgroup_paths.c', 'tasks/change.c', 'tasks/containers.c', 'tasks/mappings.c',
  'tasks/tasks.c',
)
libraries = [libbpf]
