sources += files(
  'atomic_file.c',
  'buffer.c',
  'errand.c',
  'error.c',
  'file.c',
  'hash.c',
  'intern.c',
  'loop.c',
  'map.c',
  'notes.c',
  'option.c',
  'shared_object.c',
  'shortage.c',
  'text.c',
  'units.c',
  'vector.c',
)
libraries += dependency('libxxhash')
