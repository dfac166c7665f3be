#include "capture/ring_budget.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "host/cpus.h"
#include "host/proc.h"

#define ALL_RINGS_BUDGET (512 * LB_MIB)
#define LARGEST_RING (32 * LB_MIB)
#define SMALLEST_RING (16 * LB_KIB)

size_t lb_ring_budget(void)
{
	size_t cpus = lb_cpus_online();
	struct rlimit locked = {0};
	int64_t free_kib = 0;

	if (lb_has_capability(CAP_IPC_LOCK))
		return ALL_RINGS_BUDGET / cpus;
	getrlimit(RLIMIT_MEMLOCK, &locked);
	lb_read_number(AT_FDCWD, "/proc/sys/kernel/perf_event_mlock_kb", &free_kib);
	return free_kib * LB_KIB + LB_MIN(locked.rlim_cur, ALL_RINGS_BUDGET) / cpus;
}

size_t lb_ring_budget_take(size_t *left, size_t wanted)
{
	size_t size = SMALLEST_RING;

	/* Never all that is left: later rings need some too. */
	while (size < wanted && size < LARGEST_RING && 2 * size <= *left * 2 / 3)
		size *= 2;
	*left = lb_sub_or_zero(*left, size + getpagesize());
	return size;
}
