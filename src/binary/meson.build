sources += files(
  'address_index.c',
  'binary.c',
  'code_ranges.c',
  'debug_file.c',
  'debug_store.c',
  'demangle.c',
  'dwarf_scopes.c',
  'elf_file.c',
  'elf_symbols.c',
  'fingerprint.c',
  'go_table.c',
  'jit_growth.c',
  'jit_history.c',
  'jit_map.c',
  'kernel_symbols.c',
  'lines.c',
  'name_store.c',
  'plt_symbols.c',
  'relocations.c',
  'source_lines.c',
  'symbol_table.c',
)
libraries += [
  cc.find_library('iberty'),
  dependency('liblzma'),
  dependency('libzstd'),
  dependency('zlib'),
]
libraries += [dependency('libelf'), dependency('libdw')]
subdir('unwind')
