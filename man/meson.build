if not meson.can_run_host_binaries()
  subdir_done()
endif

scdoc = find_program('scdoc', native: true)

foreach page : ['lookback.1', 'lookback.conf.5', 'liblookback.3', 'liblookback-marks.3']
  source = custom_target(
    input: page + '.scd',
    output: page + '.filled',
    command: generate,
    depend_files: generator_modules,
    capture: true,
  )
  custom_target(
    input: source,
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach
