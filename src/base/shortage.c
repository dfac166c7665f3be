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
