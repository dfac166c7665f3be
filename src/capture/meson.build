sources += files(
  'errand.c',
)
subdir('waits')
