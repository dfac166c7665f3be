uses = ['base', 'ring']
public_headers = include_directories('../../include')
version_script = meson.current_source_dir() / 'marks.map'

marks_library = shared_library('lookback-marks', 'arena.c', 'marks.c', 'thread.c',
  include_directories: public_headers,
  gnu_symbol_visibility: 'hidden',
  # Not among the include directories, which the uninstalled pkg-config file passes on to users.
  c_args: ['-I' + meson.project_source_root() / 'src', '-fno-plt', '-fno-sanitize=all'],
  # nodelete: each reload after a dlclose() would otherwise leave an arena behind.
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,now', '-Wl,-z,nodelete'],
  link_depends: 'marks.map',
  # It is loaded by programs that have no sanitizer's runtime.
  override_options: ['b_sanitize=none'],
  version: '1.1.0',
  install: true,
)
marks = declare_dependency(link_with: marks_library, include_directories: public_headers)

install_headers('../../include/lookback/marks.h', subdir: 'lookback')
import('pkgconfig').generate(marks_library,
  name: 'lookback-marks',
  description: 'Application marks and spans for the lookback flight recorder',
  # What is built against the build tree finds the library there when it runs.
  libraries: '${search}',
  unescaped_variables: {'search': '-L${libdir}'},
  unescaped_uninstalled_variables: {'search': '-Wl,-rpath,${prefix}/src/marks'},
)
