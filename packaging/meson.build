config_path = get_option('prefix') / get_option('sysconfdir') / 'lookback.conf'

configure_file(
  input: 'lookback.service.in',
  output: 'lookback.service',
  configuration: {
    'PROGRAM': get_option('prefix') / get_option('bindir') / 'lookback',
    'CONFIG': config_path,
  },
  install_dir: 'lib/systemd/system',
)

install_subdir('../examples/sql', install_dir: get_option('datadir') / 'lookback')

if not meson.can_run_host_binaries()
  warning('Without an exe_wrapper there are no manual pages, completions or sample config.')
  subdir_done()
endif

tables = custom_target(
  output: 'tables.json',
  command: executable('describe', 'describe.c',
    objects: lookback.extract_objects(cli_sources),
    dependencies: core,
  ),
  capture: true,
)

# For scripts/update-reference.
executable('names', 'names.c', dependencies: core)

generate = [
  find_program('python3'), '-B', files('generate.py'), tables, '@INPUT@', 'CONFIG=' + config_path,
]
generator_modules = files('manuals.py', 'shells.py', 'tables.py')

generated = {}
foreach template, place : {
  'completions/lookback.bash.in': ['bash-completion/completions', 'lookback'],
  'completions/lookback.fish.in': ['fish/vendor_completions.d', 'lookback.fish'],
  'completions/lookback.zsh.in': ['zsh/site-functions', '_lookback'],
  'lookback.conf.in': ['doc/lookback/examples', 'lookback.conf'],
}
  generated += {template: custom_target(place[1] + '-from-tables',
    input: template,
    output: place[1],
    command: generate,
    depend_files: generator_modules,
    capture: true,
    install: true,
    install_dir: get_option('datadir') / place[0],
  )}
endforeach
meson.add_install_script('install-config', generated['lookback.conf.in'], config_path)
