#include "analyze/page_sizes/reason.h"

#define THP "/sys/kernel/mm/transparent_hugepage/"

static const struct lb_page_reason alignment = {
	"alignment",
	"A huge page needs an aligned range that lies wholly inside the mapping, and these pages "
	"lie outside any.",
	"Make the mapping's address and size multiples of the huge page size.",
};
static const struct lb_page_reason empty_pool = {
	"empty_pool",
	"This shared memory may not use transparent huge pages, and the hugetlb pool has no room "
	"for it. A program that tries the pool, as PostgreSQL does, falls back without a word.",
	"Raise vm.nr_hugepages to cover the mapping and restart the program, or set " THP
	"shmem_enabled to always.",
};
static const struct lb_page_reason file = {
	"file",
	"These are a file's pages, whose size its file system chooses.",
	"Keep hot data in anonymous memory, or in a file on hugetlbfs or on a tmpfs with "
	"huge=always.",
};
static const struct lb_page_reason not_advised = {
	"not_advised",
	"The THP mode is madvise, so only memory for which the program asks gets huge pages.",
	"Call madvise(MADV_HUGEPAGE) on it before the first touch (for malloc, set "
	"GLIBC_TUNABLES=glibc.malloc.hugetlb=1), or set " THP "enabled to always.",
};
static const struct lb_page_reason not_available = {
	"not_available",
	"The THP mode allows huge pages here, but the kernel gave none. Memory was too fragmented, "
	"the mapping grew in small steps, or the program's advice came late or was against them.",
	"Map and advise the whole range before touching it. If thp_fault_fallback in /proc/vmstat "
	"rises, set " THP "defrag to defer+madvise, or reserve a hugetlb pool.",
};
static const struct lb_page_reason pool_unused = {
	"pool_unused",
	"This shared memory may not use transparent huge pages. The hugetlb pool has room for it, "
	"but the program did not take it from there.",
	"Have the program use MAP_HUGETLB or SHM_HUGETLB (in PostgreSQL, huge_pages = on), and "
	"check its container's hugetlb limit.",
};
static const struct lb_page_reason process_refused = {
	"process_refused",
	"Transparent huge pages are switched off for the whole process, with "
	"prctl(PR_SET_THP_DISABLE), which children inherit.",
	"Change the setting of the program or of what started it (in Redis, disable-thp).",
};
static const struct lb_page_reason refused = {
	"refused",
	"The program asked for small pages here, with madvise(MADV_NOHUGEPAGE) or MAP_STACK.",
	"Change the setting of the program or its allocator, if that was not meant.",
};
static const struct lb_page_reason scattered = {
	"scattered",
	"These pages lie in no mapping that is known to be large enough for a huge page.",
	"Take the memory from one large mapping.",
};
static const struct lb_page_reason shmem_mode = {
	"shmem_mode",
	"The THP mode for shared memory keeps this mapping on small pages.",
	"Set " THP "shmem_enabled to always (for a tmpfs, mount it with huge=always), or use the "
	"hugetlb pool.",
};
static const struct lb_page_reason thp_never = {
	"thp_never",
	"The THP mode is never.",
	"Set " THP "enabled to madvise or always, or use MAP_HUGETLB with a pool "
	"(vm.nr_hugepages).",
};
static const struct lb_page_reason unknown = {
	"unknown",
	"The recording does not hold what would explain it.",
	"Take a snapshot with lookback while the process is running.",
};

static bool is_set_to(const struct lb_meta *meta, const char *key, const char *value)
{
	return strcmp(lb_meta_get(meta, key) ?: "", value) == 0;
}

static bool edges_explain(const struct lb_page_usage *usage, const struct lb_meta *meta)
{
	const struct lb_region *region = &usage->region;
	uint64_t page =
		region->huge_page_size
			?: strtoull(lb_meta_get(meta, LB_PROPERTY_THP_SIZE) ?: "", NULL, 10);

	if (!page)
		return false;

	uint64_t lead = (page - region->start % page) % page;
	uint64_t aligned = lb_sub_or_zero(region->size, lead) / page * page;
	bool gets_huge_pages = usage->huge_bytes || region->thp == LB_THP_ELIGIBLE;

	return !aligned || (gets_huge_pages && usage->small_bytes <= region->size - aligned);
}

static const struct lb_page_reason *of_shared_memory(const struct lb_page_usage *usage,
						     const struct lb_meta *meta)
{
	const char *available = lb_meta_get(meta, LB_PROPERTY_POOL_FREE);

	if (usage->huge_bytes || (usage->region.thp == LB_THP_UNKNOWN &&
				  is_set_to(meta, LB_PROPERTY_THP_SHARED, "always")))
		return &not_available;
	if (!available || usage->region.thp == LB_THP_ADVISED_IN_VAIN)
		return &shmem_mode;
	return strtoull(available, NULL, 10) < usage->region.size ? &empty_pool : &pool_unused;
}

static const struct lb_page_reason *of_anonymous_memory(const struct lb_page_usage *usage,
							const struct lb_meta *meta)
{
	if (is_set_to(meta, LB_PROPERTY_THP, "never"))
		return &thp_never;
	if (is_set_to(meta, LB_PROPERTY_THP, "madvise"))
		return usage->region.thp == LB_THP_ADVISED_IN_VAIN ? &unknown : &not_advised;
	if (is_set_to(meta, LB_PROPERTY_THP, "always") && usage->region.thp == LB_THP_UNKNOWN)
		return &not_available;
	return &unknown;
}

const struct lb_page_reason *lb_page_reason(const struct lb_page_usage *usage,
					    const struct lb_meta *meta)
{
	const struct lb_region *region = &usage->region;

	if (!usage->small_bytes)
		return NULL;
	if (region->backing == LB_BACKING_FILE)
		return &file;
	if (!region->size)
		return usage->mapping && (meta->streams & LB_STREAM_BIT(LB_STREAM_REGION))
			       ? &scattered
			       : &unknown;
	if (region->thp == LB_THP_PROCESS_REFUSED)
		return &process_refused;
	if (region->thp == LB_THP_REFUSED)
		return &refused;
	if (edges_explain(usage, meta))
		return &alignment;
	/* A mapping that was read has the same flags throughout; a record may span several. */
	if (region->thp == LB_THP_ELIGIBLE ||
	    (region->basis == LB_BASIS_PAGEMAP && usage->huge_bytes))
		return &not_available;
	return region->backing == LB_BACKING_SHARED ? of_shared_memory(usage, meta)
						    : of_anonymous_memory(usage, meta);
}
