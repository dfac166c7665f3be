#include "base/shared_object.h"

#include <dlfcn.h>
#include <string.h>

struct lb_error *lb_shared_object_load(const char *soname, const struct lb_import *imports)
{
	void *library = dlopen(soname, RTLD_NOW);

	if (!library)
		return lb_error_hint(lb_error_new("cannot load %s", dlerror()),
				     "install the package that has %s", soname);
	for (const struct lb_import *import = imports; import->name; import++)
		if (!dlsym(library, import->name))
			return lb_error_hint(lb_error_new("%s has no %s", soname, import->name),
					     "install a newer version of it");
	for (const struct lb_import *import = imports; import->name; import++) {
		void *address = dlsym(library, import->name);

		memcpy(import->pointer, &address, sizeof(address));
	}
	return NULL;
}
