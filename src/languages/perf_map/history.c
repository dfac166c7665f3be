#include "languages/perf_map/history.h"

#include "base/collections/search.h"
#include "base/shortage.h"

#define MALLOC_OVERHEAD 16
/* A map can pile up any number of entries at one address, and each frame asks. */
#define MAX_ENTRIES_SEARCHED 256

static size_t cost(const struct lb_jit_entry *entry)
{
	return sizeof(*entry) + (entry->name ? strlen(entry->name) + MALLOC_OVERHEAD : 0);
}

static bool keep(struct lb_jit_history *history, struct lb_jit_entry entry)
{
	if (entry.name && !(entry.name = lb_watched(strdup(entry.name))))
		return false;
	if (!lb_vector_push(&history->entries, entry)) {
		free(entry.name);
		return false;
	}
	history->memory += cost(&entry);
	return true;
}

bool lb_jit_history_add(struct lb_jit_history *history, struct lb_jit_entry entry,
			size_t max_memory)
{
	if (entry.replaced.until <= history->whole_since ||
	    (history->memory + cost(&entry) <= max_memory && keep(history, entry)))
		return true;
	history->whole_since = entry.replaced.until;
	return false;
}

static int compare_starts(const void *left, const void *right)
{
	const struct lb_jit_entry *a = left, *b = right;

	return LB_COMPARE(a->first, b->first);
}

void lb_jit_history_sort(struct lb_jit_history *history)
{
	uint64_t reach = 0;

	lb_vector_sort(&history->entries, compare_starts);
	lb_vector_for_each(entry, &history->entries)
		entry->reach = reach = LB_MAX(reach, entry->last);
}

void lb_jit_history_trim(struct lb_jit_history *history, uint64_t time)
{
	size_t kept = 0;

	history->whole_since = LB_MAX(history->whole_since, time);
	lb_vector_for_each(entry, &history->entries) {
		if (entry->replaced.until > time) {
			history->entries.items[kept++] = *entry;
			continue;
		}
		history->memory -= cost(entry);
		free(entry->name);
	}
	history->entries.count = kept;
	if (!kept)
		lb_vector_release(&history->entries);
}

static bool was_in_force(const struct lb_jit_entry *entry, uint64_t time)
{
	return entry->added.until <= time && time < entry->replaced.since;
}

const char *lb_jit_history_name(const struct lb_jit_history *history,
				const struct lb_jit_entry *newest, uint64_t address, uint64_t time,
				bool *ambiguous)
{
	if (newest && was_in_force(newest, time))
		return newest->name;

	const struct lb_jit_entry *entries = history->entries.items;
	size_t end = LB_COUNT_BEFORE(history->entries.count, i, entries[i].first <= address);
	const char *name = newest && newest->added.since <= time ? newest->name : NULL;
	bool differ = false, reused = false;

	for (size_t i = end; i-- > 0 && entries[i].reach >= address;) {
		const struct lb_jit_entry *entry = &entries[i];

		if (end - i > MAX_ENTRIES_SEARCHED) {
			differ = true;
			break;
		}
		if (entry->last < address || entry->replaced.until <= time)
			continue;
		if (was_in_force(entry, time))
			return entry->name;
		reused = true;
		if (entry->added.since > time)
			continue;
		differ |= !entry->name || (name && strcmp(name, entry->name) != 0);
		name = entry->name;
	}
	*ambiguous |= differ;
	if (differ || time < history->whole_since)
		return NULL;
	/* A JVM lists its code only when it is asked to, long after that first ran. */
	return newest && !reused ? newest->name : name;
}

void lb_jit_history_release(struct lb_jit_history *history)
{
	lb_jit_history_trim(history, UINT64_MAX);
	*history = (struct lb_jit_history){0};
}
