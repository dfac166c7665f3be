#include "analyze/profile.h"

static struct lb_stack_sum *find_other(struct lb_profile *profile, lb_id group, lb_id stack)
{
	uint64_t key = (uint64_t)group << 32 | stack;
	uint64_t position = lb_map_get(&profile->others, key);

	if (position)
		return &profile->sums.items[position - 1];
	if (!lb_vector_push(&profile->sums, (struct lb_stack_sum){group, stack}) ||
	    !lb_map_put(&profile->others, key, profile->sums.count))
		return NULL;
	return &profile->sums.items[profile->sums.count - 1];
}

/* Most stacks occur in one group only, which then needs no hashing. */
static inline struct lb_stack_sum *find_sum(struct lb_profile *profile, lb_id group, lb_id stack)
{
	if (!lb_vector_extend(&profile->by_stack, (size_t)stack + 1))
		return NULL;

	struct lb_stack_sum *sum = &profile->by_stack.items[stack];

	if (!sum->amount.events)
		*sum = (struct lb_stack_sum){group, stack};
	return sum->group == group ? sum : find_other(profile, group, stack);
}

struct lb_error *lb_profile_add(struct lb_profile *profile, const struct lb_event *event,
				uint64_t weight)
{
	struct lb_stack_sum *sum = find_sum(profile, lb_group_of_event(profile->grouping, event),
					    event->at[LB_COL_STACK]);

	if (!sum)
		return lb_error_no_memory();
	lb_amount_add(&sum->amount, (struct lb_amount){1, weight});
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

	LB_TRY(lb_grouping_enter(profile->grouping, input));
	return lb_input_scan(input, LB_STREAM_BIT(stream), &loader.sink);
}

/* A counting sort, as groups are few and dense. */
static struct lb_error *sort_by_group(struct lb_profile *profile)
{
	size_t group_count = lb_rows_count(&profile->grouping->groups);
	LB_AUTOFREE size_t *starts = calloc(group_count + 1, sizeof(*starts));
	struct lb_stack_sum *sorted = calloc(profile->sums.count + 1, sizeof(*sorted));

	if (!starts || !sorted) {
		free(sorted);
		return lb_error_no_memory();
	}
	lb_vector_for_each(sum, &profile->sums)
		starts[sum->group + 1]++;
	for (size_t group = 1; group < group_count; group++)
		starts[group] += starts[group - 1];
	lb_vector_for_each(sum, &profile->sums)
		sorted[starts[sum->group]++] = *sum;
	free(profile->sums.items);
	profile->sums.items = sorted;
	profile->sums.capacity = profile->sums.count;
	return NULL;
}

struct lb_error *lb_profile_finish(struct lb_profile *profile)
{
	lb_map_release(&profile->others);
	lb_vector_for_each(sum, &profile->by_stack)
		if (sum->amount.events && !lb_vector_push(&profile->sums, *sum))
			return lb_error_no_memory();
	lb_vector_release(&profile->by_stack);
	lb_vector_for_each(sum, &profile->sums)
		lb_amount_add(&profile->all, sum->amount);
	LB_TRY(sort_by_group(profile));
	return lb_grouping_check(profile->grouping);
}

void lb_profile_release(struct lb_profile *profile)
{
	lb_vector_release(&profile->sums);
	lb_vector_release(&profile->by_stack);
	lb_map_release(&profile->others);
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
