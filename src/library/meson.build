uses = ['base', 'model', 'read']

reading_layers = []
foreach name : uses
  reading_layers += layers[name]
endforeach

reading_library = shared_library('lookback', 'cursor.c', 'errors.c', 'file.c',
  include_directories: public_headers,
  dependencies: reading_layers,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'lookback.map',
  link_depends: 'lookback.map',
  version: '1.0.0',
  install: true,
)
liblookback = declare_dependency(link_with: reading_library, include_directories: public_headers)

install_headers('../../include/lookback/lookback.h', subdir: 'lookback')
# Named by its flags: from the target, the file would require all that the library links.
import('pkgconfig').generate(
  name: 'lookback',
  description: 'Reads lookback snapshots and perf.data files',
  libraries: ['${search}', '-llookback'],
  extra_cflags: '-I${headers}',
  unescaped_variables: {'search': '-L${libdir}', 'headers': '${includedir}'},
  unescaped_uninstalled_variables: {
    'search': '-L${prefix}/src/library -Wl,-rpath,${prefix}/src/library',
    'headers': '${srcdir}/include',
  },
)
