/* For the static build, which can load no library. */
#include "output/top/curses_calls.h"

struct lb_error *lb_curses_load(struct lb_curses *curses)
{
#define X(name) .name = (name),
	*curses = (struct lb_curses){LB_CURSES_CALLS(X)};
	return NULL;
}
