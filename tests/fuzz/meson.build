targets = ['commands', 'config', 'control', 'go_table', 'history', 'images', 'jit_map', 'marks',
  'perf_data', 'replies', 'ring_records', 'runtimes', 'snapshot', 'symbols', 'times', 'unwind']
# Tracing wide comparisons takes two thirds of the time where the inputs have no magic numbers.
untraced = []
foreach hook : ['cmp4', 'cmp8', 'const_cmp8']
  symbol = '__sanitizer_cov_trace_' + hook
  untraced += '-Wl,--wrap=@0@,--defsym=__wrap_@0@=fuzz_ignore'.format(symbol)
endforeach
wrapped = {
  'commands': untraced,
  'config': untraced,
  'history': untraced,
  'perf_data': '-Wl,--wrap=lb_open_untrusted,--wrap=open64',
  'snapshot': untraced,
}
helpers = files('command_line.c', 'digest.c', 'fuzz.c', 'mutation.c', 'snapshot_mutation.c')
dump_arena = executable('dump_arena', 'dump_arena.c', dependencies: [core, marks])

if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  # Only the product's branches and comparisons should guide the fuzzer.
  unguided = ['-fno-sanitize=fuzzer-no-link']
  support = static_library('fuzz_support', helpers,
    c_args: unguided,
    dependencies: core,
    objects: lookback.extract_objects(cli_sources),
    build_by_default: false,
  )
  fuzzers = []
  foreach name : targets
    fuzzers += executable('fuzz_' + name, 'fuzz_' + name + '.c',
      c_args: unguided,
      link_args: ['-fsanitize=fuzzer', wrapped.get(name, [])],
      link_with: support,
      dependencies: core,
      build_by_default: false,
    )
  endforeach
  alias_target('fuzzers', fuzzers, dump_arena)
else
  # Other builds only compile them, for the warnings and the linter.
  foreach name : targets
    helpers += files('fuzz_' + name + '.c')
  endforeach
  static_library('fuzz_targets', helpers, dependencies: core)
endif
