sources += files(
  'child.c',
  'conduct.c',
  'control.c',
  'description.c',
  'directory.c',
  'message.c',
  'recorder.c',
  'saver.c',
  'settings.c',
  'status.c',
  'succession.c',
)
