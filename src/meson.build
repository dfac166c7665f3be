# Each folder adds its files to `sources` and the libraries that it needs to `libraries`.
sources = []
libraries = [dependency('threads'), cc.find_library('m')]
source_root = include_directories('.')

subdir('base')
subdir('ring')
subdir('model')
subdir('perf')
subdir('binary')
subdir('host')
subdir('resolve')
subdir('capture')
subdir('store')
subdir('recorder')
subdir('analyze')
subdir('output')
subdir('cli')
subdir('marks')
subdir('companions')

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
