sources += files(
  'extract.c', 'tenant.c', 'tenant_choice.c',
)
