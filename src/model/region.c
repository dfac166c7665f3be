#include "model/region.h"

#include "base/text.h"

enum lb_backing lb_backing_by_name(const char *mapping, bool is_shared)
{
	static const char *const shared_memory[] = {"/dev/zero", "/SYSV", "/dev/shm/",
						    "/memfd:", "[anon_shmem:"};

	if (lb_starts_with(mapping, "/anon_hugepage"))
		return LB_BACKING_HUGETLB;
	for (size_t i = 0; is_shared && i < LB_COUNT(shared_memory); i++)
		if (lb_starts_with(mapping, shared_memory[i]))
			return LB_BACKING_SHARED;
	if (mapping[0] != '/' || lb_starts_with(mapping, "//anon") || !strcmp(mapping, "/dev/zero"))
		return LB_BACKING_ANONYMOUS;
	return LB_BACKING_FILE;
}

struct lb_event lb_region_event(const struct lb_region *region, uint64_t time, lb_id task,
				lb_id mapping)
{
	return (struct lb_event){LB_STREAM_REGION,
				 {
					 [LB_COL_TIME] = time,
					 [LB_COL_TASK] = task,
					 [LB_COL_MAPPING] = mapping,
					 [LB_COL_ADDRESS] = region->start,
					 [LB_COL_SIZE] = region->size,
					 [LB_COL_BACKING] = region->backing,
					 [LB_COL_BASIS] = region->basis,
					 [LB_COL_THP] = region->thp,
					 [LB_COL_SMALL_BYTES] = region->small_bytes,
					 [LB_COL_HUGE_BYTES] = region->huge_bytes,
					 [LB_COL_HUGE_PAGE_SIZE] = region->huge_page_size,
				 }};
}

struct lb_region lb_region_of(const struct lb_event *event)
{
	return (struct lb_region){
		.start = event->at[LB_COL_ADDRESS],
		.size = LB_MIN(event->at[LB_COL_SIZE], UINT64_MAX - event->at[LB_COL_ADDRESS]),
		.backing = event->at[LB_COL_BACKING],
		.basis = event->at[LB_COL_BASIS],
		.thp = event->at[LB_COL_THP],
		.small_bytes = event->at[LB_COL_SMALL_BYTES],
		.huge_bytes = event->at[LB_COL_HUGE_BYTES],
		.huge_page_size = event->at[LB_COL_HUGE_PAGE_SIZE],
	};
}
