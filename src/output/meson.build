uses = ['base', 'model', 'perf', 'read', 'analyze', 'explain']
sources = files(
  'diff.c', 'event_json.c', 'explanation.c', 'info.c', 'info_json.c', 'json.c',
  'output_stream.c', 'sparkline.c', 'table.c', 'terminal.c',
  'export/export.c', 'export/perf.c', 'export/perf_file.c', 'export/perf_layout.c',
  'export/otlp/dictionary.c', 'export/otlp/otlp.c', 'export/otlp/resource.c',
  'export/pprof.c', 'export/speedscope.c', 'export/trace.c',
  'html/budget/budget.c', 'html/budget/readings.c', 'html/budget/singles.c', 'html/budget/sums.c',
  'html/censuses.c', 'html/columns.c', 'html/data.c', 'html/findings.c', 'html/html.c',
  'html/nodes.c', 'html/parts.c', 'html/resolution.c', 'html/tables.c', 'html/text.c',
  'report/counters.c', 'report/devices.c', 'report/flame_graph.c', 'report/folded.c', 'report/gaps.c',
  'report/huge_pages.c', 'report/key_cells.c', 'report/profile.c', 'report/report.c',
  'report/lifecycle.c', 'report/spans.c', 'report/timeline.c', 'report/tree.c', 'report/waits.c',
  'tables/claims.c', 'tables/columns.c', 'tables/encoding.c', 'tables/events.c', 'tables/findings.c',
  'tables/parquet_file.c', 'tables/parquet_group.c', 'tables/parts.c', 'tables/rows.c',
  'tables/schema.c', 'tables/tables.c',
  'top/cell.c', 'top/columns.c', 'top/curses_loaded.c', 'top/draw.c', 'top/draw_overlay.c',
  'top/draw_table.c', 'top/fill.c', 'top/page.c', 'top/print.c', 'top/screen.c', 'top/tally.c',
  'top/view.c',
)
# ncursesw is loaded on first use, so only its headers are needed here.
libraries = [dependency('nettle'), dependency('ncursesw').partial_dependency(includes: true)]

sources += custom_target('html_template',
  output: 'html_template.c',
  depfile: 'html_template.d',
  command: [find_program('python3'), files('../../viewer/embed.py'), '@OUTPUT@', '@DEPFILE@'],
)
