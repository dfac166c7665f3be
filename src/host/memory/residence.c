#include "host/memory/residence.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/io/file.h"
#include "host/memory/page_flags.h"
#include "host/proc.h"
#include "model/region.h"

#define NOT_YET_OPENED (-2)
/* An estimate looks at one page in so many bytes of a mapping, but at no more than so many. */
#define PROBE_SPACING (128 * LB_KIB)
#define MOST_PROBES 256

bool lb_residence_open(struct lb_residence *residence, pid_t tid)
{
	*residence = (struct lb_residence){lb_open(lb_proc_path(tid, "pagemap").text, O_RDONLY),
					   NOT_YET_OPENED, getpagesize()};
	return residence->pagemap >= 0;
}

void lb_residence_close(struct lb_residence *residence)
{
	lb_close(&residence->pagemap);
	lb_close(&residence->page_flags);
}

bool lb_residence_of(const struct lb_residence *residence, uint64_t address,
		     struct lb_page_state *state)
{
	uint64_t entry;

	if (!lb_read_all_at(residence->pagemap, &entry, sizeof(entry),
			    address / residence->page_size * sizeof(entry)))
		return false;
	*state = (struct lb_page_state){
		entry & LB_PAGEMAP_PRESENT, !(entry & LB_PAGEMAP_FILE_OR_SHARED),
		entry & LB_PAGEMAP_EXCLUSIVE,
		entry & LB_PAGEMAP_PRESENT ? entry & LB_PAGEMAP_FRAME_MASK : 0};
	return true;
}

bool lb_residence_is_huge(struct lb_residence *residence, const struct lb_page_state *state,
			  uint64_t size)
{
	uint64_t pages = size / residence->page_size,
		 tail = LB_PAGE_FLAG(THP) | LB_PAGE_FLAG(COMPOUND_TAIL);

	if (!state->frame)
		return false;
	if (residence->page_flags == NOT_YET_OPENED)
		residence->page_flags = lb_open("/proc/kpageflags", O_RDONLY);
	/* A smaller huge page would have its head in the middle. */
	return (lb_page_flags(residence->page_flags, state->frame / pages * pages + pages / 2) &
		(tail | LB_PAGE_FLAG(ZERO_PAGE))) == tail;
}

struct estimate {
	struct lb_residence residence;
	uint64_t deadline;
	uint64_t resident, own;
	bool is_cut_short;
};

static void probe_mapping(void *context, struct lb_mmap_record *mapping)
{
	struct estimate *estimate = context;
	uint64_t probes = LB_MIN(mapping->length / PROBE_SPACING, MOST_PROBES);
	struct lb_page_state state;

	if (!probes || mapping->flags & MAP_SHARED ||
	    lb_backing_by_name(mapping->path, false) != LB_BACKING_ANONYMOUS)
		return;
	if ((estimate->is_cut_short = lb_now() > estimate->deadline))
		return;
	for (uint64_t i = 0, step = mapping->length / probes; i < probes; i++) {
		uint64_t address = mapping->start + i * step + lb_hash_u64(i) % step;

		if (!lb_residence_of(&estimate->residence, address, &state))
			return;
		estimate->resident += state.is_resident ? step : 0;
		estimate->own += state.is_resident && state.is_exclusive ? step : 0;
	}
}

uint64_t lb_estimate_inherited(pid_t tid, uint64_t anonymous, uint64_t deadline)
{
	struct estimate estimate = {.deadline = deadline};

	if (lb_residence_open(&estimate.residence, tid))
		lb_proc_each_mapping(tid, probe_mapping, &estimate);
	lb_residence_close(&estimate.residence);
	/* The first mappings say nothing of the rest: the lowest are the newest, and so its own. */
	if (estimate.is_cut_short || !estimate.resident)
		return lb_sub_or_zero(anonymous, estimate.own);
	return (__uint128_t)anonymous * (estimate.resident - estimate.own) / estimate.resident;
}
