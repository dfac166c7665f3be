uses = ['base', 'model', 'perf', 'control', 'elf', 'languages', 'import', 'store']
sources = files(
  'caveats.c', 'container_list.c', 'filter.c', 'folding.c', 'losses.c', 'spans.c',
  'stream_counts.c', 'timeline.c', 'window.c',
  'debug_info/enrich.c', 'debug_info/late_maps.c',
  'files/archives.c', 'files/file_list.c',
  'input/catalog_mark.c', 'input/censuses.c',
  'input/file.c', 'input/format.c', 'input/input.c', 'input/members.c',
  'input/in_order.c', 'input/one_clock.c', 'input/open.c', 'input/perf_data.c', 'input/share.c', 'input/walk.c',
  'overlap/origin.c', 'overlap/overlap.c', 'overlap/restarts.c', 'overlap/same_recorder.c',
  'time/moment.c', 'time/moment_text.c', 'time/reach.c',
)
