/* A library of the host would bring a second libc, of another version, into a static program. */
#include "base/shared_object.h"

struct lb_error *lb_shared_object_load(const char *soname, const struct lb_import *imports)
{
	return lb_error_hint(lb_error_new("this static build of lookback cannot load %s", soname),
			     "use the package, or an ordinary build");
}
