uses = []
sources = files(
  'abandonable.c', 'background_job.c', 'error.c', 'file_deadline.c', 'notes.c', 'option.c',
  'parallel.c', 'shared_object.c', 'shares.c', 'shortage.c', 'privilege.c', 'spawn.c',
  'text.c', 'units.c',
  'collections/buffer.c', 'collections/hash.c', 'collections/intern.c', 'collections/map.c',
  'collections/vector.c',
  'io/atomic_file.c', 'io/decompressor.c', 'io/file.c', 'io/file_view.c', 'io/loop.c',
  'io/scratch.c', 'io/timer.c', 'io/write_behind.c',
)
libraries = [
  dependency('threads'),
  cc.find_library('m'),
  dependency('jansson'),
  dependency('libxxhash'),
  dependency('libzstd'),
  dependency('zlib'),
]
