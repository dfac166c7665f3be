# Each folder adds its files to `sources` and the libraries that it needs to `libraries`.
sources = []
libraries = []
libbpf = dependency('libbpf', version: '>=1.1')
source_root = include_directories('.')

subdir('base')
subdir('ring')
subdir('model')
subdir('perf')
subdir('host')
subdir('binary')
subdir('languages')
subdir('resolve')
subdir('import')
subdir('capture')
subdir('sources')
subdir('store')
subdir('ship')
subdir('recorder')
subdir('doctor')
subdir('read')
subdir('analyze')
subdir('explain')
subdir('extract')
subdir('output')
subdir('programs/lookback')
subdir('programs/companions')
subdir('marks')

core_archive = static_library('core', sources,
  include_directories: source_root,
  dependencies: libraries,
)
core = declare_dependency(
  link_with: core_archive,
  include_directories: source_root,
  dependencies: libraries,
)

subdir('library')
