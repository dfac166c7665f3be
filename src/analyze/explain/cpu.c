/*
 * CPU bursts. Each container is tallied as a whole and by function, since one that is always busy
 * changes only in what it runs.
 */
#include "analyze/explain/inquiry.h"

#define LEAST_EXCESS (70 * LB_MILLISECOND)
#define LEAST_SHARE 0.25 /* of one CPU */

struct subject {
	struct lb_burst_screen screen;
	lb_id function;	      /* none for all of the container */
	uint32_t last_sample; /* plus one, so that recursion counts once */
};

/* A frame of the application's. Node 0 is the root of all, and its subject 0 is the container. */
struct node {
	uint32_t caller;
	uint32_t subject;
};

struct sample {
	uint32_t slot;
	uint32_t node;
	double time;
};

/* Good for the container that has this turn. */
struct memo {
	uint32_t turn;
	uint32_t index;
};

/* Of one container at a time, so that they stay in the cache. */
struct subjects {
	const struct lb_inquiry *inquiry;
	uint32_t turn;
	struct memo *node_of;	 /* by stack */
	struct memo *subject_of; /* by function */
	LB_VECTOR(struct subject) all;
	LB_VECTOR(struct lb_tally) tallies; /* of those that pass the screen */
	LB_VECTOR(struct node) nodes;
	LB_VECTOR(struct sample) samples;
	bool failed;
};

static void release_tallies(struct subjects *subjects)
{
	lb_vector_for_each(tally, &subjects->tallies)
		lb_tally_release(tally);
	subjects->tallies.count = 0;
}

static void release_subjects(struct subjects *subjects)
{
	release_tallies(subjects);
	free(subjects->node_of);
	free(subjects->subject_of);
	lb_vector_release(&subjects->all);
	lb_vector_release(&subjects->tallies);
	lb_vector_release(&subjects->nodes);
	lb_vector_release(&subjects->samples);
}

static uint32_t subject_of(struct subjects *subjects, lb_id function)
{
	struct memo *memo = &subjects->subject_of[function];

	if (memo->turn != subjects->turn) {
		*memo = (struct memo){subjects->turn, subjects->all.count};
		subjects->failed |=
			!lb_vector_push(&subjects->all, (struct subject){.function = function});
	}
	return memo->index;
}

/* Recursion is as deep as a stack. */
static uint32_t node_of(struct subjects *subjects, lb_id id)
{
	const struct lb_evidence *evidence = subjects->inquiry->evidence;
	const struct lb_stack *stack = lb_get_stack(evidence->catalog, id);
	struct memo *memo = &subjects->node_of[id];

	if (!id || memo->turn == subjects->turn)
		return memo->index;
	*memo = (struct memo){subjects->turn, node_of(subjects, stack->caller)};
	if (lb_frame_role(evidence, stack->frame) <= LB_ROLE_UNNAMED) {
		lb_id function = lb_get_frame(evidence->catalog, stack->frame)->function;
		struct node node = {memo->index, subject_of(subjects, function)};

		memo->index = subjects->nodes.count;
		subjects->failed |= !lb_vector_push(&subjects->nodes, node);
	}
	return memo->index;
}

static struct lb_error *list_subjects(struct subjects *subjects, lb_id container)
{
	const struct lb_evidence *evidence = subjects->inquiry->evidence;
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];
	struct lb_row_list rows = lb_samples_of(evidence, LB_STREAM_CPU, container, 0, UINT64_MAX);

	subjects->turn++;
	subjects->all.count = subjects->nodes.count = subjects->samples.count = 0;
	if (!lb_vector_append(&subjects->nodes) ||
	    !lb_vector_reserve(&subjects->samples, rows.count))
		return lb_error_no_memory();
	lb_vector_for_each(row, &rows) {
		lb_id stack = lb_series_get(samples, *row, LB_COL_STACK);
		struct sample sample = {.time = lb_time_of_sample(evidence, *row)};

		if (lb_stack_is_ceremony(evidence, stack) ||
		    !lb_evidence_wants_task(evidence, lb_series_get(samples, *row, LB_COL_TASK)) ||
		    !lb_grid_slot_at(&subjects->inquiry->grids[LB_STREAM_CPU],
				     lb_series_get(samples, *row, LB_COL_TIME), &sample.slot))
			continue;
		subject_of(subjects, 0);
		sample.node = node_of(subjects, stack);
		subjects->samples.items[subjects->samples.count++] = sample;
	}
	return subjects->failed ? lb_error_no_memory() : NULL;
}

static void screen_subjects(struct subjects *subjects, struct lb_burst_query query)
{
	const struct node *nodes = subjects->nodes.items;

	for (uint32_t i = 0; i < subjects->samples.count; i++) {
		struct sample sample = subjects->samples.items[i];

		for (uint32_t node = sample.node; node; node = nodes[node].caller) {
			struct subject *subject = &subjects->all.items[nodes[node].subject];

			if (subject->last_sample != i + 1 && !subject->screen.passed)
				lb_burst_screen_add(&subject->screen, &query, sample.slot,
						    sample.time);
			subject->last_sample = i + 1;
		}
	}
	/* Callers come first, so one pass takes those that failed out of every chain. */
	lb_vector_for_each(node, &subjects->nodes)
		if (node->caller && !subjects->all.items[nodes[node->caller].subject].screen.passed)
			node->caller = nodes[node->caller].caller;
	lb_vector_for_each(subject, &subjects->all)
		subject->last_sample = 0;
}

static struct lb_error *tally_subjects(struct subjects *subjects)
{
	const struct node *nodes = subjects->nodes.items;

	release_tallies(subjects);
	if (!lb_vector_extend(&subjects->tallies, subjects->all.count))
		return lb_error_no_memory();
	for (uint32_t i = 0; i < subjects->samples.count; i++) {
		struct sample sample = subjects->samples.items[i];

		lb_tally_add(&subjects->tallies.items[0], sample.slot, sample.time);
		for (uint32_t node = sample.node; node; node = nodes[node].caller) {
			struct subject *subject = &subjects->all.items[nodes[node].subject];

			if (subject->last_sample != i + 1 && subject->screen.passed)
				lb_tally_add(&subjects->tallies.items[nodes[node].subject],
					     sample.slot, sample.time);
			subject->last_sample = i + 1;
		}
	}
	lb_vector_for_each(tally, &subjects->tallies)
		LB_TRY(lb_tally_finish(tally));
	return NULL;
}

static struct lb_error *accuse(struct lb_inquiry *inquiry, const struct subjects *subjects,
			       lb_id container, const struct lb_burst *burst)
{
	LB_SUSPECT suspect = {LB_FINDING_CPU, LB_STREAM_CPU, burst->range, container,
			      .cost = burst->amount - burst->usual};
	struct lb_blame_query query = {LB_STREAM_CPU, burst->range, container};
	const struct lb_grid *grid = &inquiry->grids[LB_STREAM_CPU];
	const struct lb_tally *whole = &subjects->tallies.items[0];
	struct lb_slots window = lb_grid_slots(grid, burst->range);
	struct lb_slots life = lb_grid_slots(grid, lb_container_life(inquiry->evidence, container));
	double used = lb_tally_sum(whole, window), width = window.end - window.first;
	double usual = (lb_tally_sum(whole, life) - used) * width / (life.end - life.first - width);
	struct lb_blame blame;

	if (!lb_inquiry_has_room(inquiry, suspect.cost))
		return NULL;
	LB_TRY(lb_blame(inquiry->evidence, &query, &blame));
	suspect.function = blame.function;
	lb_buffer_printf(&suspect.summary, "%s used %s of CPU time",
			 lb_say_owner(inquiry, container, blame.task), lb_say_time(used).text);
	lb_put_share(&suspect.summary, inquiry, &blame);
	lb_buffer_printf(&suspect.summary, ".");
	lb_buffer_printf(&suspect.detail, "In as long a time %s usually uses %s",
			 container ? "it" : lb_say_container(inquiry, 0), lb_say_time(usual).text);
	if (blame.function && lb_say_time(usual).text[0] != 'n')
		lb_buffer_printf(&suspect.detail, ", %.0f%% of it there", 100 * blame.usual_share);
	lb_end_line(&suspect.detail, ".");
	lb_put_witness(&suspect.detail, inquiry, &blame);
	return lb_inquiry_add(inquiry, &suspect);
}

static struct lb_error *search_container(struct lb_inquiry *inquiry, struct subjects *subjects,
					 lb_id container, size_t family)
{
	struct lb_burst_query query = lb_container_query(inquiry, LB_STREAM_CPU, container);
	struct lb_burst best = {0};
	bool habit = false;

	query.quantum = inquiry->evidence->sample_time;
	query.least_excess = LEAST_EXCESS;
	query.least_rate = LEAST_SHARE;
	LB_TRY(list_subjects(subjects, container));
	screen_subjects(subjects, query);
	LB_TRY(tally_subjects(subjects));
	lb_vector_for_each(subject, &subjects->all) {
		const struct lb_tally *tally =
			&subjects->tallies.items[subject - subjects->all.items];

		if (!tally->points.count)
			continue;
		query.family = subject->function ? family : inquiry->containers.count;

		struct lb_burst burst = lb_find_burst(tally, &query);

		habit |= burst.verdict == LB_BURST_HABIT && !subject->function;
		if (burst.verdict == LB_BURST_FOUND && burst.surprise > best.surprise &&
		    !lb_burst_is_ceremony(inquiry, LB_STREAM_CPU, container, subject->function,
					  &burst))
			best = burst;
	}
	if (best.verdict)
		return accuse(inquiry, subjects, container, &best);
	if (habit && inquiry->focus.range.until != UINT64_MAX)
		lb_note(inquiry->caveats, "%s was busy then, but it is as busy at other times.",
			lb_say_container(inquiry, container));
	return NULL;
}

struct lb_error *lb_detect_cpu(struct lb_inquiry *inquiry)
{
	const struct lb_catalog *catalog = inquiry->evidence->catalog;
	LB_CLEANUP(release_subjects) struct subjects subjects = {inquiry};
	size_t family = 0;

	subjects.node_of = calloc(lb_catalog_count(catalog, LB_TABLE_STACK), sizeof(struct memo));
	subjects.subject_of =
		calloc(lb_catalog_count(catalog, LB_TABLE_STRING), sizeof(struct memo));
	if (!subjects.node_of || !subjects.subject_of)
		return lb_error_no_memory();
	lb_vector_for_each(container, &inquiry->containers) {
		LB_TRY(list_subjects(&subjects, *container));
		family += subjects.all.count;
	}
	lb_vector_for_each(container, &inquiry->containers)
		LB_TRY(search_container(inquiry, &subjects, *container, family));
	return NULL;
}
