libbpf = dependency('libbpf', version: '>=1.1')
libraries += libbpf

# An object uses no architecture's headers, so a cross build makes it the same way.
compile_bpf = [
  find_program('clang', native: true), '-target', 'bpfel', '-O2', '-g', '-ffreestanding',
  '-Wall', get_option('werror') ? '-Werror' : [],
  '-idirafter', libbpf.get_variable('includedir'),
  '-ffile-prefix-map=' + meson.project_build_root() + '=.',
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]
list_bytes = ['sh', '-c', 'od -An -v -tu1 "$0" | sed -E "s/[0-9]+/&,/g"', '@INPUT@']

waits_object = custom_target(
  input: 'waits.bpf.c',
  output: 'waits.bpf.o',
  depfile: 'waits.bpf.d',
  command: compile_bpf,
)
sources += custom_target(
  input: waits_object,
  output: 'waits_object.h',
  command: list_bytes,
  capture: true,
)

sources += files(
  'accounts.c',
  'by_bpf.c',
  'by_switches.c',
  'glimpses.c',
  'hooks.c',
  'ledger.c',
  'ongoing.c',
  'peek.c',
  'program.c',
  'record.c',
  'registers.c',
  'waits.c',
)
