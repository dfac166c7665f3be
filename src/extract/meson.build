uses = ['base', 'model', 'store', 'read']
sources = files(
  'extract.c', 'tenant.c', 'tenant_choice.c',
)
