sources += files(
  'chunk.c',
  'column.c',
  'decoder.c',
  'dictionary.c',
  'encoder.c',
  'meta_codec.c',
  'snapshot_file.c',
  'snapshot_reader.c',
  'snapshot_writer.c',
)
libraries += dependency('libzstd')
