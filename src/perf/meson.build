uses = ['base']
sources = files(
  'chain.c', 'open.c', 'record.c', 'sample.c',
  'data/blocks.c', 'data/header.c', 'data/lookup.c', 'data/queue.c',
  'data/reader.c', 'data/records.c', 'data/scratch_cipher.c',
)
libraries = [dependency('nettle', version: '>=3.6')]
