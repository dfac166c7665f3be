#include "analyze/profile.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "model/weight.h"

#define FIRST_CAPACITY 1024
#define RECURRING_STACK_BYTES (32 * LB_MIB)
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

static bool keep_example(struct lb_profile *profile, lb_id group, const struct lb_event *event)
{
	if (!lb_vector_extend(&profile->has_example, (size_t)group + 1))
		return false;
	if (profile->has_example.items[group])
		return true;
	profile->has_example.items[group] = true;
	return lb_vector_push(profile->examples, *event);
}

struct lb_error *lb_profile_add_sum(struct lb_profile *profile, struct lb_stack_sum sum)
{
	if (profile->used + LB_PROFILE_QUEUE >= profile->capacity / 4 * 3 && !grow(profile))
		return lb_error_no_memory();
	merge(profile, &sum);
	return NULL;
}

static inline struct lb_error *add(struct lb_profile *profile, const struct lb_event *event,
				   uint64_t weight)
{
	struct lb_stack_sum *waiting = &profile->queue[profile->queued++ % LB_PROFILE_QUEUE];
	struct lb_stack_sum sum = {
		lb_group_of_event(profile->grouping, event), event->at[LB_COL_STACK], {1, weight}};

	if (profile->used + LB_PROFILE_QUEUE >= profile->capacity / 4 * 3 && !grow(profile))
		return lb_error_no_memory();
	if (profile->examples && !keep_example(profile, sum.group, event))
		return lb_error_no_memory();
	if (waiting->amount.events)
		merge(profile, waiting);
	if (!profile->grouping->by_frame)
		sum.stack = 0;
	*waiting = sum;

	const char *slot = (const char *)&profile->table[home_of(profile, &sum)];

	__builtin_prefetch(slot);
	__builtin_prefetch(slot + 2 * sizeof(sum) - 1);
	return NULL;
}

struct lb_error *lb_profile_add(struct lb_profile *profile, const struct lb_event *event,
				uint64_t weight)
{
	return add(profile, event, weight);
}

struct loader {
	struct lb_sink sink;
	struct lb_profile *profile;
	const struct lb_input *input;
};

static struct lb_error *add_by_weight(struct lb_sink *sink, const struct lb_event *event)
{
	struct loader *loader = LB_CONTAINER_OF(sink, struct loader, sink);

	return add(loader->profile, event, event->at[LB_COL_WEIGHT]);
}

static struct lb_error *add_by_duration(struct lb_sink *sink, const struct lb_event *event)
{
	struct loader *loader = LB_CONTAINER_OF(sink, struct loader, sink);
	uint64_t part = lb_input_time_within(loader->input, lb_event_range(event));

	return lb_profile_add(loader->profile, event, lb_event_weight_of(event, part));
}

/* The rate may vary within a file, or from one file to another. */
void lb_profile_follow_rate(struct lb_profile *profile, const struct lb_meta *meta,
			    enum lb_stream stream)
{
	uint64_t asked = strtoull(lb_meta_get(meta, "frequency") ?: "", NULL, 10);
	struct lb_frequencies rates = {asked, asked};

	lb_frequency_varies(meta, &rates);
	if (lb_stream_schemas[stream].weighs != LB_WEIGHS_CPU_TIME || !rates.lowest ||
	    rates.highest > LB_SECOND || lb_meta_get(meta, LB_PROPERTY_CPU_UNIT))
		return;
	profile->rates.lowest = LB_MIN(profile->rates.lowest ?: rates.lowest, rates.lowest);
	profile->rates.highest = LB_MAX(profile->rates.highest, rates.highest);
	if (profile->rates.lowest != profile->rates.highest || lb_frequency_varies(meta, NULL))
		profile->shortest_period = LB_SECOND / profile->rates.highest;
}

static struct lb_error *settle(void *profile)
{
	return lb_profile_settle(profile);
}

/* An archive's files have much the same stacks, which are not worth forgetting until they are many.
 */
static bool will_recur(const struct lb_input *input)
{
	return lb_members_are_archive(lb_input_members(input)) &&
	       lb_rows_memory(&lb_input_catalog(input)->tables[LB_TABLE_STACK]) <
		       RECURRING_STACK_BYTES;
}

struct lb_error *lb_profile_load(struct lb_profile *profile, struct lb_input *input,
				 enum lb_stream stream)
{
	enum lb_weight weighs = lb_stream_schemas[stream].weighs;
	struct loader loader = {
		.sink = {weighs == LB_WEIGHS_DURATION ? add_by_duration : add_by_weight},
		.profile = profile,
		.input = input,
	};

	lb_profile_follow_rate(profile, lb_input_meta(input), stream);
	LB_TRY(lb_grouping_enter(profile->grouping, input));
	lb_input_skip_stacks(input, profile->grouping->by_frame ? 0 : LB_ALL_STREAMS);
	if (profile->is_flat && !will_recur(input))
		lb_input_allow_forgetting(input,
					  (struct lb_forgetting){LB_TABLE_STACK, settle, profile});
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
static struct lb_error *make_sums(struct lb_profile *profile)
{
	const struct lb_grouping *grouping = profile->grouping;

	if (!profile->capacity && !grow(profile))
		return lb_error_no_memory();
	for (size_t i = 0; i < LB_MIN(profile->queued, LB_PROFILE_QUEUE); i++)
		merge(profile, &profile->queue[i]);

	LB_AUTOFREE struct lb_stack_sum *by_stack = calloc(profile->used + 1, sizeof(*by_stack));

	if (!by_stack ||
	    !sort_sums(profile->table, profile->capacity, by_stack, false,
		       lb_catalog_count(grouping->catalog, LB_TABLE_STACK)) ||
	    !sort_sums(by_stack, profile->used, profile->table, true,
		       lb_rows_count(&grouping->groups)))
		return lb_error_no_memory();
	profile->sums.items = LB_STEAL(profile->table);
	profile->sums.count = profile->sums.capacity = profile->used;
	profile->used = profile->capacity = profile->queued = 0;
	memset(profile->queue, 0, sizeof(profile->queue));
	lb_vector_for_each(sum, &profile->sums)
		lb_amount_add(&profile->all, sum->amount);
	return lb_grouping_check(grouping);
}

struct lb_error *lb_profile_settle(struct lb_profile *profile)
{
	if (!profile->queued)
		return NULL;
	LB_TRY(make_sums(profile));
	return lb_profile_flatten_sums(profile);
}

struct lb_error *lb_profile_finish(struct lb_profile *profile)
{
	return profile->settled.count ? lb_profile_settle(profile) : make_sums(profile);
}

void lb_profile_release(struct lb_profile *profile)
{
	lb_vector_release(&profile->has_example);
	lb_vector_release(&profile->settled);
	lb_map_release(&profile->settled_at);
	lb_vector_release(&profile->sums);
	free(LB_STEAL(profile->table));
}
