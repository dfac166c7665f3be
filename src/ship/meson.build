uses = ['base', 'model', 'store']
sources = files(
  'companion.c', 'environment.c', 'hook.c',
  'upload/address.c', 'upload/attempt.c', 'upload/credentials.c', 'upload/identity.c',
  'upload/converter.c', 'upload/outbox.c', 'upload/uploader.c',
)
