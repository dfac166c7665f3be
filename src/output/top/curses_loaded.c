#include "base/shared_object.h"
#include "output/top/curses_calls.h"

#define QUOTED(number) #number
#define SONAME(major) "libncursesw.so." QUOTED(major)

struct lb_error *lb_curses_load(struct lb_curses *curses)
{
#define X(name) {#name, &curses->name},
	const struct lb_import imports[] = {LB_CURSES_CALLS(X){0}};

	return lb_shared_object_load(SONAME(NCURSES_VERSION_MAJOR), imports);
}
