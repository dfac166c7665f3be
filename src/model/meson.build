sources += files(
  'catalog.c',
  'event.c',
  'meta.c',
  'translator.c',
)
