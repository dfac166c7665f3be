#include "capture/sampler/ring_budget.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/units.h"
#include "host/cpus.h"
#include "host/proc.h"

#define USUAL_TOTAL (512 * LB_MIB)
/* With less, a busy CPU's rings outlast no stall, and its faults and crashes get short stacks. */
#define USUAL_FOR_EACH (2 * LB_MIB)
#define USUAL_FOR_EACH_WITHOUT_BPF (4 * LB_MIB)
#define LARGEST_RING (32 * LB_MIB)
#define SMALLEST_RING (16 * LB_KIB)
/* No ring grows into the room that this many of the smallest need. */
#define SPARE_RINGS 6
/* The defaults open eight, and the CPU's should hold more than a few samples. */
#define FEWEST_RINGS 16

/* Each has a page of its own for its head. */
static size_t cost_of(size_t size)
{
	return size + getpagesize();
}

static size_t smallest_ring(void)
{
	return LB_MAX(SMALLEST_RING, (size_t)getpagesize());
}

static uint64_t lockable_for_each(size_t cpus)
{
	struct rlimit locked = {0};
	int64_t free_kib = 0;

	if (lb_has_capability(CAP_IPC_LOCK))
		return UINT64_MAX;
	getrlimit(RLIMIT_MEMLOCK, &locked);
	lb_read_number(AT_FDCWD, "/proc/sys/kernel/perf_event_mlock_kb", &free_kib);
	return free_kib * LB_KIB + LB_MIN(locked.rlim_cur, INT64_MAX) / cpus;
}

struct lb_error *lb_ring_budget(uint64_t total, bool with_bpf, size_t *for_each_cpu)
{
	size_t cpus = lb_cpus_online(), least = FEWEST_RINGS * cost_of(smallest_ring());
	uint64_t lockable = lockable_for_each(cpus);

	total = total
			?: LB_MAX(USUAL_TOTAL,
				  cpus * (with_bpf ? USUAL_FOR_EACH : USUAL_FOR_EACH_WITHOUT_BPF));
	if (total / cpus < least)
		return lb_error_hint(
			lb_error_usage("a --ring-budget of %s is too small for %zu CPUs",
				       lb_format_size(total).text, cpus),
			"each needs %s", lb_format_size(least).text);
	/* Where less can be locked than that, the kernel's refusal says so best. */
	*for_each_cpu = LB_MAX(LB_MIN(total / cpus, lockable), least);
	return NULL;
}

size_t lb_ring_budget_take(size_t *left, size_t wanted)
{
	size_t size = smallest_ring();
	/* Never all that is left: later rings need some too. */
	size_t most = LB_MIN(*left * 2 / 3, lb_sub_or_zero(*left, SPARE_RINGS * cost_of(size)));

	if (cost_of(size) > *left)
		return 0;
	while (size < wanted && size < LARGEST_RING && 2 * size <= most)
		size *= 2;
	*left -= cost_of(size);
	return size;
}
