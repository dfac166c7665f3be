uses = ['base']
sources = files('address_index.c', 'demangle.c', 'name_store.c', 'symbol_table.c')
libraries = [cc.find_library('iberty')]
