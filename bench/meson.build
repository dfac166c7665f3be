# Programs that the benchmarks time. `ninja -C build bench/NAME` builds one.
foreach name : [
  'churn',
  'big_snapshot',
  'store_cost',
  'triggers',
  'unwind_cost',
]
  executable(name, name + '.c', dependencies: core, build_by_default: false)
endforeach

simulated = []
foreach symbol : [
  'bpf_ring_map', 'cpu_incarnation', 'cpu_limit', 'cpus_online', 'hooks_open', 'rings_sync',
  'waits_source',
]
  simulated += '-Wl,--wrap=lb_' + symbol
endforeach
executable('replay_host',
  'replay/machine.c', 'replay/main.c', 'replay/player.c', 'replay/tape.c', 'replay/tenants.c',
  dependencies: core,
  # GNU ld 2.40 crashes on --wrap where it must search the archives more than once.
  link_whole: archives,
  link_args: simulated,
  build_by_default: get_option('tests'),
)
executable('full_history', 'full_history.c', dependencies: core, build_by_default: get_option('tests'))
executable('thin', 'thin.c', dependencies: core, build_by_default: get_option('tests'))
executable('simulated_day', 'day/host.c', 'day/main.c',
  dependencies: core,
  build_by_default: get_option('tests'),
)
executable('switch_cost', 'switch_cost.c', build_by_default: false)
executable('operations', 'operations.c', dependencies: dependency('threads'), build_by_default: false)
executable('storm', 'storm.c', dependencies: [marks, dependency('threads')], build_by_default: false)

lttng = dependency('lttng-ust', version: '>=2.13', required: false)
if lttng.found()
  executable('mark_cost', 'mark_cost.c',
    dependencies: [marks, lttng, cc.find_library('dl')],
    include_directories: source_root,
    build_by_default: false,
  )
endif
executable('archiving', 'day/host.c', 'day/archiving.c', dependencies: core, build_by_default: false)
