sources += files(
  'allowance.c',
  'chunk.c',
  'column.c',
  'container_uses.c',
  'decoder.c',
  'dictionary.c',
  'encoder.c',
  'excerpt.c',
  'history.c',
  'history_file.c',
  'lane.c',
  'meta_codec.c',
  'recover.c',
  'snapshot_file.c',
  'snapshot_reader.c',
  'snapshot_writer.c',
)
libraries += dependency('libzstd')
