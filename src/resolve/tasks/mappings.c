#include "resolve/tasks/mappings.h"

#include "base/collections/search.h"
#include "base/prefetch.h"
#include "base/shortage.h"

#define MOST_PREFETCHED 32

struct lb_mappings {
	size_t references;
	uint64_t serial; /* 0 until it is asked for */
	LB_VECTOR(struct lb_mapping) sorted;
};

uint64_t lb_mappings_serial(struct lb_mappings *table, uint64_t *serials)
{
	if (table && !table->serial)
		table->serial = ++*serials;
	return table ? table->serial : 0;
}

struct lb_mappings *lb_mappings_share(struct lb_mappings *table)
{
	if (table)
		table->references++;
	return table;
}

void lb_mappings_drop(struct lb_mappings **owned)
{
	struct lb_mappings *table = LB_STEAL(*owned);

	if (!table || --table->references)
		return;
	lb_vector_for_each(mapping, &table->sorted)
		lb_file_drop(mapping->file);
	lb_vector_release(&table->sorted);
	free(table);
}

static size_t first_ending_after(const struct lb_mappings *table, uint64_t address)
{
	return LB_COUNT_BEFORE(table->sorted.count, i, table->sorted.items[i].end <= address);
}

const struct lb_mapping *lb_mappings_find(const struct lb_mappings *table, uint64_t address)
{
	if (!table)
		return NULL;

	size_t index = first_ending_after(table, address);

	if (index == table->sorted.count || table->sorted.items[index].start > address)
		return NULL;
	return &table->sorted.items[index];
}

void lb_mappings_prefetch(const struct lb_mappings *table)
{
	if (table)
		lb_prefetch(table->sorted.items, LB_MIN(table->sorted.count, MOST_PREFETCHED) *
							 sizeof(*table->sorted.items));
}

const struct lb_mapping *lb_mappings_list(const struct lb_mappings *table, size_t *count)
{
	*count = table ? table->sorted.count : 0;
	return table ? table->sorted.items : NULL;
}

size_t lb_mappings_part(const struct lb_mappings *table)
{
	return table ? table->sorted.count / table->references : 0;
}

/* Makes *owned a table that nobody shares, with room for a mapping that splits another. */
static bool prepare_for_change(struct lb_mappings **owned)
{
	struct lb_mappings *old = *owned;
	size_t count = old ? old->sorted.count : 0;

	if (old && old->references == 1)
		return count < LB_MAX_MAPPINGS && lb_vector_reserve(&old->sorted, count + 2);

	struct lb_mappings *copy = lb_watched(calloc(1, sizeof(*copy)));

	if (!copy || !lb_vector_reserve(&copy->sorted, count + 2)) {
		free(copy);
		return false;
	}
	for (size_t i = 0; i < count; i++)
		if (lb_vector_push(&copy->sorted, old->sorted.items[i]))
			lb_file_hold(old->sorted.items[i].file);
	copy->references = 1;
	lb_mappings_drop(owned);
	*owned = copy;
	return true;
}

static struct lb_mapping part_of(struct lb_mapping whole, uint64_t start, uint64_t end)
{
	return (struct lb_mapping){start, end, whole.file_offset + (start - whole.start),
				   whole.time, lb_file_hold(whole.file)};
}

void lb_mappings_add(struct lb_mappings **owned, const struct lb_mapping *added)
{
	if (added->start >= added->end)
		return;
	if (!prepare_for_change(owned)) {
		lb_mappings_drop(owned);
		return;
	}

	struct lb_mappings *table = *owned;
	struct lb_mapping *items = table->sorted.items, pieces[3];
	size_t first = first_ending_after(table, added->start), after = first, count = 0;

	table->serial = 0;
	while (after < table->sorted.count && items[after].start < added->end)
		after++;
	if (first < after && items[first].start < added->start)
		pieces[count++] = part_of(items[first], items[first].start, added->start);
	pieces[count++] = part_of(*added, added->start, added->end);
	if (first < after && items[after - 1].end > added->end)
		pieces[count++] = part_of(items[after - 1], added->end, items[after - 1].end);
	for (size_t i = first; i < after; i++)
		lb_file_drop(items[i].file);
	memmove(items + first + count, items + after,
		(table->sorted.count - after) * sizeof(*items));
	memcpy(items + first, pieces, count * sizeof(*items));
	table->sorted.count += count - (after - first);
}
