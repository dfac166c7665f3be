/* The region stream: large mappings, and how much of each is on which page size. */
#pragma once

#include "model/event.h"

/* A smaller mapping has no room for a huge page on the usual machines. */
#define LB_LARGE_MAPPING (2 * LB_MIB)

/* The meta properties that hold the host's settings for huge pages. */
#define LB_PROPERTY_THP "thp"
#define LB_PROPERTY_THP_SHARED "thp_shmem"
#define LB_PROPERTY_THP_SIZE "thp_size"		  /* in bytes */
#define LB_PROPERTY_POOL_TOTAL "hugetlb_total"	  /* bytes, in the pools of all sizes */
#define LB_PROPERTY_POOL_FREE "hugetlb_available" /* of those, neither used nor promised */
/* How many processes the latest reading had no time or no right to read. */
#define LB_PROPERTY_UNREAD "regions_unread"

/* A region event without its time, task and mapping. */
struct lb_region {
	uint64_t start;
	uint64_t size;
	enum lb_backing backing;
	enum lb_basis basis;
	enum lb_thp_state thp;
	uint64_t small_bytes; /* these two are LB_ABSENT where the basis is LB_BASIS_MMAP */
	uint64_t huge_bytes;
	uint64_t huge_page_size; /* what its huge pages have, or would have; 0 where unknown */
};

/* Judges by the kernel's name for a mapping. Files on tmpfs and hugetlbfs look like any others. */
enum lb_backing lb_backing_by_name(const char *mapping, bool is_shared);

struct lb_event lb_region_event(const struct lb_region *region, uint64_t time, lb_id task,
				lb_id mapping);
struct lb_region lb_region_of(const struct lb_event *event);
