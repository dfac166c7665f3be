uses = ['base', 'binary', 'symbols']
sources = files(
  'elf_file.c', 'fingerprint.c', 'jit_text.c',
  'open.c', 'parser.c', 'relocations.c',
  'reply.c', 'debug/debug_file.c', 'debug/debug_store.c', 'debug/dwarf_scopes.c',
  'debug/source_lines.c', 'symbols/elf_symbols.c', 'symbols/go_table.c',
  'symbols/named_symbols.c',
  'symbols/plt_symbols.c', 'unwind/bare_code.c',
  'unwind/bare_rows.c', 'unwind/cfi.c', 'unwind/cfi_rows.c', 'unwind/entry_code.c',
  'unwind/go_rules.c', 'unwind/shrink.c', 'unwind/table.c', 'unwind/uncovered.c',
)
libraries = [
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
]
