uses = ['base', 'model']
sources = files(
  '../elf/address_index.c', '../elf/parser.c', 'code_ranges.c', '../elf/debug/debug_file.c', '../elf/debug/debug_store.c', '../elf/symbols/demangle.c',
  '../elf/debug/dwarf_scopes.c', '../elf/elf_file.c', '../elf/symbols/elf_symbols.c', '../elf/fingerprint.c', '../elf/symbols/go_table.c', 'lines.c',
  '../elf/symbols/name_store.c', '../elf/symbols/plt_symbols.c', '../elf/relocations.c', '../elf/debug/source_lines.c', '../elf/symbols/symbol_table.c',
  'unwind/arch.c', '../elf/unwind/bare_code.c', '../elf/unwind/bare_rows.c', '../elf/unwind/cfi.c',
  '../elf/unwind/entry_code.c', 'unwind/expression.c', 'unwind/frame_pointer.c', 'unwind/kernel_frames.c',
  'unwind/languages.c', 'unwind/lookup.c', '../elf/unwind/cfi_rows.c', '../elf/unwind/shrink.c', 'unwind/rule_cache.c',
  '../elf/unwind/sections.c', 'unwind/step.c', '../elf/unwind/table.c', '../elf/unwind/uncovered.c', 'unwind/unwind.c',
  '../elf/unwind/x86_decode.c',
)
libraries = [
  cc.find_library('iberty'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
]
