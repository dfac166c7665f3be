sources += files(
  'chain.c',
  'data.c',
  'data_blocks.c',
  'data_header.c',
  'data_lookup.c',
  'data_order.c',
  'data_queue.c',
  'data_records.c',
  'open.c',
  'record.c',
  'sample.c',
  'scratch_cipher.c',
)
libraries += dependency('nettle', version: '>=3.6')
