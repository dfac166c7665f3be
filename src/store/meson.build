uses = ['base', 'ring', 'model']
sources = files(
  'archive/archive.c', 'archive/listing.c', 'archive/retention.c',
  'codec/chunk.c', 'codec/column.c', 'codec/decoder.c', 'codec/dictionary.c', 'codec/encoder.c',
  'codec/meta.c',
  'history/eviction.c', 'history/excerpt.c', 'history/file.c', 'history/history.c',
  'history/loan.c', 'history/recover.c', 'history/stream_ring.c',
  'snapshot/container_uses.c', 'snapshot/file.c', 'snapshot/reader.c',
  'snapshot/row_writer.c', 'snapshot/writer.c',
  'thinning/changes.c', 'thinning/description.c', 'thinning/inputs.c', 'thinning/plan.c',
  'thinning/readings.c', 'thinning/sampler.c', 'thinning/survey.c', 'thinning/thin.c',
)
