#include "base/shortage.h"

#include <stdatomic.h>
#include <sys/resource.h>

static _Atomic uint64_t noticed, taken;
static atomic_int latest_cause; /* set before the count, so whoever sees that rise finds one */

bool lb_is_limited(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) < 0 || limit.rlim_cur != RLIM_INFINITY;
}

void lb_notice_failure(int os_error)
{
	latest_cause = os_error;
	noticed++;
}

void lb_notice_shortage(void)
{
	if (lb_is_shortage(errno))
		lb_notice_failure(errno);
}

uint64_t lb_shortage_count(void)
{
	return noticed;
}

int lb_shortage_since(uint64_t count)
{
	return noticed == count ? 0 : latest_cause;
}

int lb_take_shortage(void)
{
	return lb_shortage_since(atomic_exchange(&taken, noticed));
}
