sources += files(
  'binary_cache.c',
  'cgroup_paths.c',
  'change.c',
  'containers.c',
  'files.c',
  'frames.c',
  'kernel.c',
  'mappings.c',
  'queue.c',
  'resolver.c',
  'stacks.c',
  'tasks.c',
)
