# Each layer is a library. Its meson.build sets `uses` to the layers that it includes, which come
# before it here, `sources` to its files, and `libraries` to what else it needs.
source_root = include_directories('.')
libbpf = dependency('libbpf', version: '>=1.1')
layers = {}
archives = []

foreach layer : [
  'base', 'ring', 'model', 'perf', 'host', 'control', 'binary', 'symbols', 'elf', 'confined',
  'sandbox', 'languages', 'resolve', 'import',
  'capture', 'sources', 'store', 'ship', 'recorder', 'doctor', 'read', 'analyze', 'explain',
  'extract', 'output',
]
  libraries = []
  subdir(layer)
  foreach name : uses
    libraries += layers[name]
  endforeach
  archive = static_library(layer, sources, include_directories: source_root, dependencies: libraries)
  archives = [archive] + archives
  layers += {layer: declare_dependency(
    link_with: archive, include_directories: source_root, dependencies: libraries,
  )}
  # A call into a layer that is not beneath this one fails to link here, with or without a header.
  shared_library(layer + '_alone',
    link_whole: archive, dependencies: libraries, build_by_default: get_option('tests'),
  )
endforeach

subdir('programs/lookback')
subdir('programs/companions')
subdir('marks')
subdir('library')

# For tests and benchmarks, which may use any layer.
core = declare_dependency(dependencies: cli_dependencies)
