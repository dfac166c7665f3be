#include "base/shortage.h"

#include <stdatomic.h>

static atomic_int shortage;

void lb_notice_shortage(void)
{
	if (lb_is_shortage(errno))
		shortage = errno;
}

int lb_take_shortage(void)
{
	return atomic_exchange(&shortage, 0);
}

struct lb_error *lb_check_shortage(void)
{
	int cause = lb_take_shortage();

	return cause ? lb_error_os(cause, "the result is incomplete") : NULL;
}
