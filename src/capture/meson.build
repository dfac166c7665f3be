sources += files(
)
subdir('waits')
