cmocka = dependency('cmocka')

foreach name : [
  'alarms',
  'archive',
  'base',
  'shares',
  'draw',
  'kernel_ring',
  'cgroup_stats',
  'cgroups',
  'event_name',
  'governor',
  'model',
  'output',
  'reading',
  'names',
  'perf_data',
  'pieces',
  'programs',
  'unwind',
  'unwind_rules',
  'bare_code',
  'snapshot',
  'damage',
  'history',
  'tail_size',
  'resolver',
  'rounds',
  'runtimes',
  'rdma',
  'tracefs',
  'tail_header',
  'upload_address',
]
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka]),
    # CI runs them in the CPU time that other tests leave.
    timeout: 600,
  )
endforeach

executable('name_probe', 'name_probe.c', dependencies: core)
executable('compose', 'compose.c', dependencies: core)

test('version1', executable('test_version1', 'test_version1.c',
  c_args: '-DTEST_DATA="@0@"'.format(meson.project_source_root() / 'tests/data'),
  dependencies: [core, cmocka],
))

test('languages', executable('test_languages', 'test_languages.c',
  c_args: '-DTEST_DATA="@0@"'.format(meson.project_source_root() / 'tests/data'),
  dependencies: [core, cmocka],
))

test('library', executable('test_library', 'test_library.c',
  c_args: '-DTEST_DATA="@0@"'.format(meson.project_source_root() / 'tests/data'),
  dependencies: [liblookback, cmocka],
))
executable('library_dump', 'library_dump.c', dependencies: liblookback)
executable('top_functions', '../../examples/top_functions.c', dependencies: liblookback)

executable('faulty_lookback', 'faulty_parser.c',
  objects: lookback.extract_all_objects(recursive: false),
  dependencies: core,
  link_whole: archives,
  link_args: [
    '-Wl,--wrap=lb_parser_new,--wrap=lb_parser_reply,--wrap=lb_split_lines',
    '-Wl,--wrap=lb_parser_process_cpu_time',
  ],
)
