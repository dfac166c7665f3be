#include "analyze/page_sizes/region_map.h"

#include "base/collections/search.h"
#include "base/text.h"

/* Of one process. The kernel's own default limit on mappings is the same. */
#define MAX_REGIONS 65536

struct loader {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	LB_VECTOR(struct lb_seen_region) reports;
};

static uint64_t process_of(const struct lb_catalog *catalog, const struct lb_event *event)
{
	const struct lb_task *task = lb_get_task(catalog, event->at[LB_COL_TASK]);

	return (uint64_t)task->container << 32 | (uint32_t)task->pid;
}

static uint64_t end_of(const struct lb_seen_region *seen)
{
	return seen->region.start + seen->region.size;
}

static struct lb_error *add_report(struct lb_sink *sink, const struct lb_event *event)
{
	struct loader *loader = LB_CONTAINER_OF(sink, struct loader, sink);
	struct lb_seen_region seen = {process_of(loader->catalog, event), lb_region_of(event),
				      event->at[LB_COL_TIME], event->at[LB_COL_TASK],
				      event->at[LB_COL_MAPPING]};

	return lb_vector_push(&loader->reports, seen) ? NULL : lb_error_no_memory();
}

static int best_first(const void *first, const void *second)
{
	const struct lb_seen_region *a = first, *b = second;
	bool a_is_bare = a->region.basis == LB_BASIS_MMAP;
	bool b_is_bare = b->region.basis == LB_BASIS_MMAP;

	return LB_COMPARE(a->process, b->process)
		       ?: LB_COMPARE(a_is_bare, b_is_bare) ?: LB_COMPARE(b->time, a->time);
}

/* The index of the first region that is not wholly before `address` of `process`. */
static size_t position(const struct lb_region_map *map, uint64_t process, uint64_t address)
{
	const struct lb_seen_region *all = map->regions.items;

	return LB_COUNT_BEFORE(map->regions.count, i,
			       all[i].process < process ||
				       (all[i].process == process && end_of(&all[i]) <= address));
}

static bool insert(struct lb_region_map *map, size_t index, const struct lb_seen_region *seen)
{
	if (map->regions.count - index >= MAX_REGIONS)
		return true;
	if (!lb_vector_push(&map->regions, *seen))
		return false;
	memmove(&map->regions.items[index + 1], &map->regions.items[index],
		(map->regions.count - 1 - index) * sizeof(*seen));
	map->regions.items[index] = *seen;
	return true;
}

/* Figures are of a whole region. One without figures can be cut to fill the holes among others. */
static bool place(struct lb_region_map *map, const struct lb_seen_region *seen)
{
	for (uint64_t start = seen->region.start; start < end_of(seen);) {
		size_t index = position(map, seen->process, start);
		struct lb_region next = {.start = UINT64_MAX};

		if (index < map->regions.count)
			next = map->regions.items[index].region;

		bool collides = next.start < end_of(seen);
		uint64_t hole_end = collides ? next.start : end_of(seen);
		struct lb_seen_region part = *seen;

		if (collides && seen->region.basis != LB_BASIS_MMAP)
			return true;
		part.region.start = start;
		part.region.size = lb_sub_or_zero(hole_end, start);
		start = collides ? next.start + next.size : hole_end;
		if (part.region.size >= LB_LARGE_MAPPING && !insert(map, index, &part))
			return false;
	}
	return true;
}

struct lb_error *lb_region_map_load(struct lb_region_map *map, struct lb_input *input)
{
	struct loader loader = {.sink = {add_report}, .catalog = lb_input_catalog(input)};
	struct lb_error *error =
		lb_input_scan(input, LB_STREAM_BIT(LB_STREAM_REGION), &loader.sink);

	map->catalog = loader.catalog;
	lb_vector_sort(&loader.reports, best_first);
	lb_vector_for_each(seen, &loader.reports)
		if (!error && !place(map, seen))
			error = lb_error_no_memory();
	lb_vector_release(&loader.reports);
	return error;
}

/* /proc and perf's records may see a file from different roots, and name anonymous memory apart. */
static bool may_be_one_mapping(const char *first, const char *second)
{
	if (lb_backing_by_name(first, false) == LB_BACKING_ANONYMOUS)
		return lb_backing_by_name(second, false) == LB_BACKING_ANONYMOUS;
	return !*second || strcmp(lb_base_name(first), lb_base_name(second)) == 0;
}

const struct lb_seen_region *lb_region_map_find(const struct lb_region_map *map,
						const struct lb_event *sample)
{
	uint64_t process = process_of(map->catalog, sample), address = sample->at[LB_COL_ADDRESS];
	size_t index = position(map, process, address);

	if (index == map->regions.count)
		return NULL;

	const struct lb_seen_region *seen = &map->regions.items[index];
	lb_id mapping = sample->at[LB_COL_MAPPING];

	if (seen->process != process || seen->region.start > address)
		return NULL;
	return mapping == seen->mapping ||
			       may_be_one_mapping(lb_get_string(map->catalog, seen->mapping),
						  lb_get_string(map->catalog, mapping))
		       ? seen
		       : NULL;
}

void lb_region_map_release(struct lb_region_map *map)
{
	lb_vector_release(&map->regions);
}
