uses = ['base', 'model']
sources = files(
  'address_index.c', 'binary.c', 'code_ranges.c', 'debug_file.c', 'debug_store.c', 'demangle.c',
  'dwarf_scopes.c', 'elf_file.c', 'elf_symbols.c', 'fingerprint.c', 'go_table.c', 'lines.c',
  'name_store.c', 'plt_symbols.c', 'relocations.c', 'source_lines.c', 'symbol_table.c',
  'unwind/arch.c', 'unwind/bare_code.c', 'unwind/bare_rows.c', 'unwind/cfi.c',
  'unwind/entry_code.c', 'unwind/expression.c', 'unwind/frame_pointer.c', 'unwind/kernel_frames.c',
  'unwind/languages.c', 'unwind/lookup.c', 'unwind/row.c', 'unwind/rule.c', 'unwind/rule_cache.c',
  'unwind/sections.c', 'unwind/step.c', 'unwind/table.c', 'unwind/uncovered.c', 'unwind/unwind.c',
  'unwind/x86_decode.c',
)
libraries = [
  cc.find_library('iberty'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
]
