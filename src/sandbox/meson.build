uses = ['base', 'binary', 'confined', 'elf']
sources = files('enter.c', 'serve.c')
libraries = [dependency('libseccomp')]
