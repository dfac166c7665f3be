project('lookback', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DLB_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-Wwrite-strings',
    '-Wno-missing-field-initializers',
    '-Wno-unused-parameter',
    '-fstack-protector-strong',
  ),
  language: 'c',
)

subdir('src')

lookback = executable('lookback', 'src/programs/lookback/main.c', cli_sources,
  dependencies: cli_dependencies,
  install: true,
)

# Beside lookback in the build directory, which is the first place where it looks for them.
foreach name, parts : companions
  executable('lookback-' + name, parts[0],
    include_directories: source_root,
    dependencies: parts[1],
    install: true,
    install_dir: get_option('libexecdir') / 'lookback',
  )
endforeach

# The same objects, linked for any host. The archives are named by their paths, since link_with would
# bring the shared libraries along.
archive_paths = []
foreach archive : archives
  archive_paths += archive.full_path()
endforeach
executable('lookback-static',
  'src/base/shared_object_static.c', 'src/output/top/curses_linked.c',
  objects: lookback.extract_all_objects(recursive: false),
  include_directories: source_root,
  # glibc warns of each function that would load NSS modules or other libraries of the host.
  link_args: [
    '-static-pie', '-Wl,--fatal-warnings', archive_paths,
    '-lbpf', '-ldw', '-lelf', '-liberty', '-linih', '-ljansson', '-llzma', '-lnettle', '-lseccomp',
    '-lncursesw', '-ltinfo', '-lxxhash', '-lzstd', '-lz', '-lm',
  ],
  link_depends: archives,
  build_by_default: false,
)

subdir('packaging')
subdir('man')

if get_option('tests')
  subdir('tests/unit')
  subdir('tests/fuzz')
endif
subdir('bench')
