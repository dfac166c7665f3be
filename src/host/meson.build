uses = ['base', 'model', 'perf']
sources = files(
  'cpus.c', 'kernel_memory.c', 'mapped_file.c', 'mount.c', 'namespaces.c', 'path_lookup.c', 'proc.c',
  'program_name.c',
  'cgroup/cgroups.c', 'cgroup/counterpart.c', 'cgroup/counters.c', 'cgroup/io.c', 'cgroup/memory.c',
  'cgroup/mounts.c',
  'cgroup/stats.c', 'cgroup/tasks.c', 'cgroup/throttling.c', 'cgroup/walk.c', 'cgroup/watch.c',
  'events/name.c', 'events/pmu.c', 'events/tracefs.c',
  'memory/huge_pages.c', 'memory/pagemap.c', 'memory/residence.c', 'memory/smaps.c',
  'rdma/counters.c', 'rdma/guard.c',
  'runtimes/roots.c', 'runtimes/runtimes.c', 'runtimes/state.c',
)
