uses = ['base', 'binary']
sources = files('parsers.c', 'process.c', 'session.c')
