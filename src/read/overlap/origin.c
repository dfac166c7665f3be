#include "read/overlap/origin.h"

#include "base/collections/search.h"

static int compare_starts(const void *left, const void *right)
{
	const struct lb_range *a = left, *b = right;

	return LB_COMPARE(a->since, b->since);
}

void lb_origin_order_time(struct lb_origin *origin)
{
	struct lb_range *ranges = origin->covered.items;
	size_t kept = 0;

	lb_vector_sort(&origin->covered, compare_starts);
	lb_vector_for_each(range, &origin->covered) {
		if (kept && range->since <= ranges[kept - 1].until)
			ranges[kept - 1].until = LB_MAX(ranges[kept - 1].until, range->until);
		else
			ranges[kept++] = *range;
	}
	origin->covered.count = kept;
}

struct lb_error *lb_origin_finish(struct lb_origin *origin)
{
	lb_origin_order_time(origin);
	return lb_container_list_finish(&origin->containers);
}

uint64_t lb_origin_time_within(const struct lb_origin *origin, struct lb_range range)
{
	const struct lb_range *ranges = origin->covered.items;
	size_t count = origin->covered.count;
	size_t first = LB_COUNT_BEFORE(count, i, ranges[i].until < range.since);
	uint64_t time = 0;

	for (size_t i = first; i < count && ranges[i].since < range.until; i++)
		time += lb_range_overlap(ranges[i], range);
	return time;
}

void lb_origin_release(struct lb_origin *origin)
{
	lb_container_list_release(&origin->containers);
	lb_vector_release(&origin->covered);
	lb_map_release(&origin->censuses.times);
}
