/*
 * How much of each large mapping of a process is on huge pages.
 *
 * smaps has the exact answer, but the kernel holds the process's mmap lock while it counts a
 * mapping's pages, for milliseconds a gigabyte, and the process's next mmap() waits as long. So
 * smaps is read a mapping at a time, and only of small processes. Of a large one, evenly spread
 * pieces are looked up in pagemap, which holds the lock for microseconds each.
 *
 * Either can wait for ever for a process that is stuck, so call them from a thread that may.
 */
#pragma once

#include <sys/types.h>

#include "model/region.h"

/* The page tables of about 1 GiB of small pages. Beyond it, estimate. */
#define LB_SMAPS_MAX_PAGE_TABLES (2 * LB_MIB)

struct lb_footprint {
	pid_t pid;
	uint64_t memory;		     /* resident, and not backed by an ordinary file */
	uint64_t anonymous, shared, hugetlb; /* the parts of that */
	uint64_t files;
	uint64_t page_tables;
	bool refuses_thp;
};

/* Takes no lock. False for a kernel thread, and for a process that has gone. */
bool lb_read_footprint(pid_t pid, struct lb_footprint *footprint);

struct lb_region_reader {
	void (*found)(struct lb_region_reader *reader, const struct lb_region *region,
		      const char *mapping);
	uint64_t thp_size;
	uint64_t deadline;
};

/*
 * Both report each large mapping. False if there may be more: errno is ETIME after the deadline,
 * and EACCES without the privilege, which for an estimate is CAP_SYS_ADMIN.
 */
bool lb_count_regions(struct lb_region_reader *reader, const struct lb_footprint *process);
bool lb_estimate_regions(struct lb_region_reader *reader, const struct lb_footprint *process);
