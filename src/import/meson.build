uses = ['base', 'model', 'perf', 'host', 'binary', 'elf', 'languages', 'resolve']
sources = files(
  'perf_data/files.c', 'perf_data/gaps.c', 'perf_data/import.c', 'perf_data/jit.c',
  'perf_data/kernel.c', 'perf_data/kernel_query.c', 'perf_data/meta.c', 'perf_data/origin.c',
  'perf_data/running_kernel.c', 'perf_data/stale_names.c', 'perf_data/symbol_program.c',
)
