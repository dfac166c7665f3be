uses = ['base', 'model', 'perf', 'host', 'binary', 'symbols', 'confined', 'languages']
sources = files(
  'queue.c', 'resolver.c',
  'files/binary_cache.c', 'files/binary_readers.c', 'files/files.c',
  'kernel/bpf_programs.c', 'kernel/frames.c', 'kernel/kallsyms.c', 'kernel/memory_waits.c',
  'kernel/names.c',
  'stacks/deferred_samples.c', 'stacks/native_frames.c', 'stacks/pipeline.c',
  'stacks/vm_frames.c', 'stacks/vms.c',
  'tasks/cgroup_paths.c', 'tasks/change.c', 'tasks/containers.c', 'tasks/mapping_shares.c', 'tasks/mappings.c',
  'tasks/task_rows.c', 'tasks/tasks.c',
)
libraries = [libbpf]
