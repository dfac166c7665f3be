uses = ['base', 'model', 'perf', 'import', 'read', 'analyze', 'explain']
sources = files(
  'diff.c', 'event_json.c', 'explanation.c', 'info.c', 'info_json.c', 'json.c', 'key_cells.c',
  'output_stream.c', 'table.c', 'terminal.c',
  'export/export.c', 'export/perf.c', 'export/perf_file.c', 'export/perf_layout.c',
  'export/pprof.c', 'export/speedscope.c', 'export/trace.c',
  'html/columns.c', 'html/data.c', 'html/html.c', 'html/tables.c', 'html/text.c',
  'report/counters.c', 'report/flame_graph.c', 'report/folded.c', 'report/gaps.c',
  'report/huge_pages.c', 'report/profile.c', 'report/report.c', 'report/spans.c', 'report/tree.c',
  'report/waits.c',
)

sources += custom_target('page_template',
  output: 'page_template.c',
  depfile: 'page_template.d',
  command: [find_program('python3'), files('../../viewer/embed.py'), '@OUTPUT@', '@DEPFILE@'],
)
