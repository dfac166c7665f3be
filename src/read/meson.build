uses = ['base', 'model', 'perf', 'elf', 'languages', 'import', 'store']
sources = files(
  'caveats.c', 'collection.c', 'collection_time.c', 'container_list.c', 'file_list.c', 'filter.c',
  'folding.c', 'losses.c', 'spans.c', 'stream_counts.c', 'timeline.c',
  'debug_info/enrich.c', 'debug_info/late_maps.c',
  'input/catalog_mark.c', 'input/file.c', 'input/format.c', 'input/input.c', 'input/perf_data.c',
  'overlap/origin.c', 'overlap/overlap.c', 'overlap/same_recorder.c',
  'time/moment.c', 'time/moment_text.c',
)
