sources += files(
  'cpus.c',
  'mapped_file.c',
  'mount.c',
  'proc.c',
  'rdma.c',
  'rdma_guard.c',
  'tracefs.c',
  'cgroup_mounts.c',
  'cgroup_tasks.c',
  'cgroup_walk.c',
  'cgroups.c',
  'runtime_roots.c',
  'runtime_state.c',
  'runtimes.c',
)
libraries += dependency('jansson')
