uses = ['base', 'model']
sources = files(
  'arch.c', 'binary.c', 'bundle.c', 'debug_search.c', 'jit_lines.c',
  'code_ranges.c', 'lines.c', 'piece.c', 'row.c', 'tables.c', 'x86_decode.c',
  'unwind/assembly.c', 'unwind/expression.c', 'unwind/frame_pointer.c', 'unwind/kernel_frames.c',
  'unwind/language_frames.c', 'unwind/step.c', 'unwind/unwind.c',
)
