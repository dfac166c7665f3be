#include "explain/subjects.h"

/* A frame of the application's. Node 0 is the root of all, and its subject 0 is the container. */
struct lb_subject_node {
	uint32_t caller;
	uint32_t subject;
};

struct lb_subject_sample {
	uint32_t slot;
	uint32_t node;
	double time;
};

/* Good for the container that has this turn. */
struct lb_subject_memo {
	uint32_t turn;
	uint32_t index;
};

static void release_tallies(struct lb_subjects *subjects)
{
	lb_vector_for_each(tally, &subjects->tallies)
		lb_tally_release(tally);
	subjects->tallies.count = 0;
}

void lb_subjects_release(struct lb_subjects *subjects)
{
	release_tallies(subjects);
	free(subjects->node_of);
	free(subjects->subject_of);
	lb_vector_release(&subjects->all);
	lb_vector_release(&subjects->tallies);
	lb_vector_release(&subjects->nodes);
	lb_vector_release(&subjects->samples);
}

static uint32_t subject_of(struct lb_subjects *subjects, lb_id function)
{
	struct lb_subject_memo *memo = &subjects->subject_of[function];

	if (memo->turn != subjects->turn) {
		*memo = (struct lb_subject_memo){subjects->turn, subjects->all.count};
		subjects->failed |=
			!lb_vector_push(&subjects->all, (struct lb_subject){.function = function});
	}
	return memo->index;
}

/* Recursion is as deep as a stack. */
static uint32_t node_of(struct lb_subjects *subjects, lb_id id)
{
	const struct lb_evidence *evidence = subjects->diagnosis->evidence;
	const struct lb_stack *stack = lb_get_stack(evidence->catalog, id);
	struct lb_subject_memo *memo = &subjects->node_of[id];

	if (!id || memo->turn == subjects->turn)
		return memo->index;
	*memo = (struct lb_subject_memo){subjects->turn, node_of(subjects, stack->caller)};
	if (lb_role_for_blame(evidence, stack->frame) <= LB_ROLE_UNNAMED) {
		lb_id function = lb_get_frame(evidence->catalog, stack->frame)->function;
		struct lb_subject_node node = {memo->index, subject_of(subjects, function)};

		memo->index = subjects->nodes.count;
		subjects->failed |= !lb_vector_push(&subjects->nodes, node);
	}
	return memo->index;
}

struct lb_error *lb_subjects_list(struct lb_subjects *subjects, lb_id container)
{
	const struct lb_evidence *evidence = subjects->diagnosis->evidence;
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];
	struct lb_row_list rows = lb_samples_of(evidence, LB_STREAM_CPU, container, 0, UINT64_MAX);

	if (!subjects->turn++) {
		subjects->node_of = calloc(lb_catalog_count(evidence->catalog, LB_TABLE_STACK),
					   sizeof(*subjects->node_of));
		subjects->subject_of = calloc(lb_catalog_count(evidence->catalog, LB_TABLE_STRING),
					      sizeof(*subjects->subject_of));
	}
	subjects->all.count = subjects->nodes.count = subjects->samples.count = 0;
	if (!subjects->node_of || !subjects->subject_of || !lb_vector_append(&subjects->nodes) ||
	    !lb_vector_reserve(&subjects->samples, rows.count))
		return lb_error_no_memory();
	lb_vector_for_each(row, &rows) {
		lb_id stack = lb_series_get(samples, *row, LB_COL_STACK);
		struct lb_subject_sample sample = {.time = lb_time_of_sample(evidence, *row)};

		if (lb_stack_is_startup_or_exit(evidence, stack) ||
		    !lb_evidence_wants_task(evidence, lb_series_get(samples, *row, LB_COL_TASK)) ||
		    !lb_grid_slot_at(&subjects->diagnosis->grids[LB_STREAM_CPU],
				     lb_series_get(samples, *row, LB_COL_TIME), &sample.slot))
			continue;
		subject_of(subjects, 0);
		sample.node = node_of(subjects, stack);
		subjects->samples.items[subjects->samples.count++] = sample;
	}
	return subjects->failed ? lb_error_no_memory() : NULL;
}

static void screen_subjects(struct lb_subjects *subjects, struct lb_burst_query query)
{
	const struct lb_subject_node *nodes = subjects->nodes.items;

	for (uint32_t i = 0; i < subjects->samples.count; i++) {
		struct lb_subject_sample sample = subjects->samples.items[i];

		for (uint32_t node = sample.node; node; node = nodes[node].caller) {
			struct lb_subject *subject = &subjects->all.items[nodes[node].subject];

			if (subject->last_sample != i + 1 && !subject->screen.passed)
				lb_burst_screen_add(&subject->screen, &query, sample.slot,
						    sample.time);
			subject->samples += subject->last_sample != i + 1;
			subject->last_sample = i + 1;
		}
	}

	double fewest = lb_burst_fewest_samples(&query);

	/* In thinned time any one sample weighs enough to pass. */
	lb_vector_for_each(subject, &subjects->all)
		subject->screen.passed &= subject->samples >= fewest;
	/* Callers come first, so one pass takes those that failed out of every chain. */
	lb_vector_for_each(node, &subjects->nodes)
		if (node->caller && !subjects->all.items[nodes[node->caller].subject].screen.passed)
			node->caller = nodes[node->caller].caller;
	lb_vector_for_each(subject, &subjects->all)
		subject->last_sample = 0;
}

struct lb_error *lb_subjects_tally(struct lb_subjects *subjects, const struct lb_burst_query *query)
{
	const struct lb_subject_node *nodes = subjects->nodes.items;
	typeof(lb_tally_add) *add =
		subjects->diagnosis->evidence->rate_varies ? lb_tally_add_sample : lb_tally_add;

	screen_subjects(subjects, *query);
	release_tallies(subjects);
	if (!lb_vector_extend(&subjects->tallies, subjects->all.count))
		return lb_error_no_memory();
	for (uint32_t i = 0; i < subjects->samples.count; i++) {
		struct lb_subject_sample sample = subjects->samples.items[i];

		add(&subjects->tallies.items[0], sample.slot, sample.time);
		for (uint32_t node = sample.node; node; node = nodes[node].caller) {
			struct lb_subject *subject = &subjects->all.items[nodes[node].subject];

			if (subject->last_sample != i + 1 && subject->screen.passed)
				add(&subjects->tallies.items[nodes[node].subject], sample.slot,
				    sample.time);
			subject->last_sample = i + 1;
		}
	}
	lb_vector_for_each(tally, &subjects->tallies)
		LB_TRY(lb_tally_finish(tally));
	return NULL;
}
