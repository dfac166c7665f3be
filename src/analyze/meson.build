sources += files(
  'caveats.c',
  'filter.c',
  'input.c',
  'input_file.c',
  'moment.c',
  'roster.c',
  'spans.c',
  'timeline.c',
  'usual_waits.c',
  'wait_site.c',
)
