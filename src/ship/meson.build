uses = ['base', 'model']
sources = files(
  'companion.c', 'hook.c',
  'upload/address.c', 'upload/attempt.c', 'upload/credentials.c', 'upload/identity.c',
  'upload/outbox.c', 'upload/uploader.c',
)
