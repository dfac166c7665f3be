uses = ['base', 'host']
sources = files('client.c', 'message.c', 'place.c')
