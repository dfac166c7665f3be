#include "analyze/profile.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "model/frequency.h"

#define FIRST_CAPACITY 1024
#define HUGE_PAGE (2 * LB_MIB)

static inline size_t home_of(const struct lb_profile *profile, const struct lb_stack_sum *sum)
{
	return lb_hash_u64((uint64_t)sum->group << 32 | sum->stack) & (profile->capacity - 1);
}

static inline void merge(struct lb_profile *profile, const struct lb_stack_sum *more)
{
	struct lb_stack_sum *table = profile->table;
	size_t i = home_of(profile, more);

	while (table[i].amount.events &&
	       (table[i].stack != more->stack || table[i].group != more->group))
		i = (i + 1) & (profile->capacity - 1);
	if (table[i].amount.events) {
		lb_amount_add(&table[i].amount, more->amount);
	} else {
		table[i] = *more;
		profile->used++;
	}
}

/* A table that is read at random misses the TLB as often as the cache. */
static void ask_for_huge_pages(void *start, size_t size)
{
	size_t before = -(uintptr_t)start % HUGE_PAGE;

	if (size >= before + HUGE_PAGE)
		madvise((char *)start + before, (size - before) / HUGE_PAGE * HUGE_PAGE,
			MADV_HUGEPAGE);
}

static bool grow(struct lb_profile *profile)
{
	size_t old_capacity = profile->capacity,
	       capacity = LB_MAX(2 * old_capacity, FIRST_CAPACITY);
	struct lb_stack_sum *old = profile->table, *table = calloc(capacity, sizeof(*table));

	if (!table)
		return false;
	ask_for_huge_pages(table, capacity * sizeof(*table));
	profile->table = table;
	profile->capacity = capacity;
	profile->used = 0;
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].amount.events)
			merge(profile, &old[i]);
	free(old);
	return true;
}

/* Fetching a whole batch's slots first lets their cache misses overlap. */
static struct lb_error *merge_batch(struct lb_profile *profile)
{
	if (profile->used + LB_PROFILE_BATCH > profile->capacity / 4 * 3 && !grow(profile))
		return lb_error_no_memory();
	for (size_t i = 0; i < profile->batched; i++) {
		const char *slot =
			(const char *)&profile->table[home_of(profile, &profile->batch[i])];

		__builtin_prefetch(slot);
		__builtin_prefetch(slot + 2 * sizeof(struct lb_stack_sum) - 1);
	}
	for (size_t i = 0; i < profile->batched; i++)
		merge(profile, &profile->batch[i]);
	profile->batched = 0;
	return NULL;
}

struct lb_error *lb_profile_add(struct lb_profile *profile, const struct lb_event *event,
				uint64_t weight)
{
	if (profile->batched == LB_PROFILE_BATCH)
		LB_TRY(merge_batch(profile));
	profile->batch[profile->batched++] = (struct lb_stack_sum){
		lb_group_of_event(profile->grouping, event), event->at[LB_COL_STACK], {1, weight}};
	return NULL;
}

struct loader {
	struct lb_sink sink;
	struct lb_profile *profile;
	struct lb_range range;
};

static struct lb_error *add_by_weight(struct lb_sink *sink, const struct lb_event *event)
{
	struct loader *loader = LB_CONTAINER_OF(sink, struct loader, sink);

	return lb_profile_add(loader->profile, event, event->at[LB_COL_WEIGHT]);
}

static struct lb_error *add_by_duration(struct lb_sink *sink, const struct lb_event *event)
{
	struct loader *loader = LB_CONTAINER_OF(sink, struct loader, sink);
	uint64_t since = LB_MAX(event->at[LB_COL_TIME], loader->range.since);
	uint64_t until = LB_MIN(lb_event_end(event), loader->range.until);

	return lb_profile_add(loader->profile, event, lb_sub_or_zero(until, since));
}

struct lb_error *lb_profile_load(struct lb_profile *profile, struct lb_input *input,
				 enum lb_stream stream)
{
	struct loader loader = {
		.sink = {lb_stream_has(stream, LB_COL_DURATION) ? add_by_duration : add_by_weight},
		.profile = profile,
		.range = lb_input_asked_range(input),
	};
	struct lb_frequencies rates;

	if (stream == LB_STREAM_CPU && lb_frequency_varies(lb_input_meta(input), &rates))
		profile->shortest_period =
			LB_MIN(profile->shortest_period ?: LB_SECOND, LB_SECOND / rates.highest);
	LB_TRY(lb_grouping_enter(profile->grouping, input));
	return lb_input_scan(input, LB_STREAM_BIT(stream), &loader.sink);
}

/* A stable counting sort of the used sums in `from`, whose keys are below `limit`. */
static bool sort_sums(const struct lb_stack_sum *from, size_t count, struct lb_stack_sum *to,
		      bool by_group, size_t limit)
{
	LB_AUTOFREE size_t *starts = calloc(limit + 1, sizeof(*starts));

	if (!starts)
		return false;
	for (size_t i = 0; i < count; i++)
		starts[(by_group ? from[i].group : from[i].stack) + 1] += from[i].amount.events > 0;
	for (size_t key = 1; key < limit; key++)
		starts[key] += starts[key - 1];
	for (size_t i = 0; i < count; i++)
		if (from[i].amount.events)
			to[starts[by_group ? from[i].group : from[i].stack]++] = from[i];
	return true;
}

/* Sorting by stack too undoes the hash's order, which differs between runs. */
struct lb_error *lb_profile_finish(struct lb_profile *profile)
{
	const struct lb_grouping *grouping = profile->grouping;

	LB_TRY(merge_batch(profile));

	LB_AUTOFREE struct lb_stack_sum *by_stack = calloc(profile->used + 1, sizeof(*by_stack));

	if (!by_stack ||
	    !sort_sums(profile->table, profile->capacity, by_stack, false,
		       lb_catalog_count(grouping->catalog, LB_TABLE_STACK)) ||
	    !sort_sums(by_stack, profile->used, profile->table, true,
		       lb_rows_count(&grouping->groups)))
		return lb_error_no_memory();
	profile->sums.items = LB_STEAL(profile->table);
	profile->sums.count = profile->sums.capacity = profile->used;
	profile->used = profile->capacity = 0;
	lb_vector_for_each(sum, &profile->sums)
		lb_amount_add(&profile->all, sum->amount);
	return lb_grouping_check(grouping);
}

void lb_profile_release(struct lb_profile *profile)
{
	lb_vector_release(&profile->sums);
	free(LB_STEAL(profile->table));
}

/* What is known of one frame group while the sums go by. Each number is an index plus one. */
struct frame_mark {
	size_t row;
	size_t counted_in; /* the last sum, so that recursion counts once */
};

typedef LB_VECTOR(struct frame_mark) frame_marks;

struct flattener {
	const struct lb_profile *profile;
	lb_profile_rows *rows;
	frame_marks *marks;
};

static void note_module(const struct lb_catalog *catalog, struct lb_profile_row *row, lb_id module)
{
	if (row->module && row->module != module &&
	    lb_get_module(catalog, row->module)->path != lb_get_module(catalog, module)->path)
		row->module = 0;
}

static inline bool count_frame(const struct flattener *flattener, size_t sum_index, lb_id frame,
			       bool innermost)
{
	const struct lb_stack_sum *sum = &flattener->profile->sums.items[sum_index];
	struct lb_grouping *grouping = flattener->profile->grouping;
	lb_id frame_group = lb_group_of_frame(grouping, frame);
	lb_id module = lb_get_frame(grouping->catalog, frame)->module;
	lb_profile_rows *rows = flattener->rows;

	if (!lb_vector_extend(flattener->marks, (size_t)frame_group + 1))
		return false;

	struct frame_mark *mark = &flattener->marks->items[frame_group];

	if (!mark->row || rows->items[mark->row - 1].group != sum->group) {
		if (!lb_vector_push(rows, (struct lb_profile_row){sum->group, frame_group,
								  .module = module}))
			return false;
		mark->row = rows->count;
	}

	struct lb_profile_row *row = &rows->items[mark->row - 1];

	note_module(grouping->catalog, row, module);
	if (innermost)
		lb_amount_add(&row->self, sum->amount);
	if (mark->counted_in != sum_index + 1)
		lb_amount_add(&row->total, sum->amount);
	mark->counted_in = sum_index + 1;
	return true;
}

struct lb_error *lb_profile_flatten(const struct lb_profile *profile, lb_profile_rows *rows)
{
	LB_CLEANUP(lb_vector_release) frame_marks marks = {0};
	const struct flattener flattener = {profile, rows, &marks};
	bool by_frame = lb_grouping_has_frame_keys(profile->grouping);

	for (size_t i = 0; i < profile->sums.count; i++) {
		lb_id id = by_frame ? profile->sums.items[i].stack : 0;
		bool innermost = true;

		do {
			const struct lb_stack *stack = lb_get_stack(profile->grouping->catalog, id);

			if (!count_frame(&flattener, i, stack->frame, innermost))
				return lb_error_no_memory();
			innermost = false;
			id = stack->caller;
		} while (id);
	}
	return lb_grouping_check(profile->grouping);
}
