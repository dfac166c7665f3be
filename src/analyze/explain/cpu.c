/*
 * CPU bursts. Each container is tallied as a whole and by function, since one that is always busy
 * changes only in what it runs.
 */
#include "analyze/explain/inquiry.h"

#define LEAST_EXCESS (70 * LB_MILLISECOND)
#define LEAST_SHARE 0.25 /* of one CPU */

struct subject {
	lb_id container;
	lb_id function;	 /* none for all of the container */
	size_t last_row; /* plus one, so that recursion counts once */
	struct lb_tally tally;
};

struct sample {
	uint32_t slot;
	uint32_t list; /* where its subjects begin */
	double time;
};

typedef LB_VECTOR(struct sample) sample_list;

struct subjects {
	sample_list *samples; /* by container */
	size_t containers;
	LB_VECTOR(struct subject) all;
	struct lb_map index; /* by container and function; plus one */
	/* A stack's subjects, as indexes plus one, with a 0 after them. */
	LB_VECTOR(uint32_t) lists;
	struct lb_map list_of; /* by container and stack; plus one */
};

static void release_subjects(struct subjects *subjects)
{
	lb_vector_for_each(subject, &subjects->all)
		lb_tally_release(&subject->tally);
	for (size_t i = 0; subjects->samples && i < subjects->containers; i++)
		lb_vector_release(&subjects->samples[i]);
	free(subjects->samples);
	lb_vector_release(&subjects->all);
	lb_vector_release(&subjects->lists);
	lb_map_release(&subjects->index);
	lb_map_release(&subjects->list_of);
}

static bool list_subject(struct subjects *subjects, lb_id container, lb_id function)
{
	uint64_t key = (uint64_t)container << 32 | function;

	if (!lb_map_get(&subjects->index, key) &&
	    !(lb_vector_push(&subjects->all, (struct subject){container, function}) &&
	      lb_map_put(&subjects->index, key, subjects->all.count)))
		return false;
	return lb_vector_push(&subjects->lists, lb_map_get(&subjects->index, key));
}

static const uint32_t *subjects_of(struct subjects *subjects, const struct lb_evidence *evidence,
				   lb_id container, lb_id stack)
{
	uint64_t key = (uint64_t)container << 32 | stack;
	uint64_t known = lb_map_get(&subjects->list_of, key);
	size_t start = subjects->lists.count;

	if (known)
		return &subjects->lists.items[known - 1];
	for (; stack; stack = lb_get_stack(evidence->catalog, stack)->caller) {
		lb_id frame = lb_get_stack(evidence->catalog, stack)->frame;

		if (lb_frame_role(evidence, frame) <= LB_ROLE_UNNAMED &&
		    !list_subject(subjects, container,
				  lb_get_frame(evidence->catalog, frame)->function))
			return NULL;
	}
	if (!list_subject(subjects, container, 0) || !lb_vector_push(&subjects->lists, 0) ||
	    !lb_map_put(&subjects->list_of, key, start + 1))
		return NULL;
	return &subjects->lists.items[start];
}

static struct lb_error *sort_samples(const struct lb_inquiry *inquiry, struct subjects *subjects)
{
	const struct lb_evidence *evidence = inquiry->evidence;
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];

	for (size_t row = 0; row < samples->count; row++) {
		lb_id task = lb_series_get(samples, row, LB_COL_TASK);
		lb_id stack = lb_series_get(samples, row, LB_COL_STACK);
		lb_id container = lb_get_task(evidence->catalog, task)->container;
		struct sample sample = {.time = lb_time_of_sample(evidence, row)};

		if (lb_stack_is_ceremony(evidence, stack) ||
		    !lb_evidence_wants_task(evidence, task) ||
		    !lb_grid_slot_at(&inquiry->grids[LB_STREAM_CPU],
				     lb_series_get(samples, row, LB_COL_TIME), &sample.slot))
			continue;

		const uint32_t *list = subjects_of(subjects, evidence, container, stack);

		if (!list)
			return lb_error_no_memory();
		sample.list = list - subjects->lists.items;
		if (!lb_vector_push(&subjects->samples[container], sample))
			return lb_error_no_memory();
	}
	return NULL;
}

/* One container at a time, so that the tallies stay in the cache. */
static struct lb_error *tally_samples(struct subjects *subjects, lb_id container)
{
	size_t row = 0;

	lb_vector_for_each(sample, &subjects->samples[container]) {
		row++;
		for (const uint32_t *list = &subjects->lists.items[sample->list]; *list; list++) {
			struct subject *subject = &subjects->all.items[*list - 1];

			if (subject->last_row != row)
				lb_tally_add(&subject->tally, sample->slot, sample->time);
			subject->last_row = row;
		}
	}
	lb_vector_for_each(subject, &subjects->all)
		if (subject->container == container)
			LB_TRY(lb_tally_finish(&subject->tally));
	return NULL;
}

static struct lb_error *accuse(struct lb_inquiry *inquiry, const struct subjects *subjects,
			       lb_id container, const struct lb_burst *burst)
{
	LB_SUSPECT suspect = {LB_FINDING_CPU, LB_STREAM_CPU, burst->range, container,
			      .cost = burst->amount - burst->usual};
	struct lb_blame_query query = {LB_STREAM_CPU, burst->range, container};
	const struct lb_grid *grid = &inquiry->grids[LB_STREAM_CPU];
	const struct subject *whole =
		&subjects->all.items[lb_map_get(&subjects->index, (uint64_t)container << 32) - 1];
	struct lb_slots window = lb_grid_slots(grid, burst->range);
	struct lb_slots life = lb_grid_slots(grid, lb_container_life(inquiry->evidence, container));
	double used = lb_tally_sum(&whole->tally, window), width = window.end - window.first;
	double usual = (lb_tally_sum(&whole->tally, life) - used) * width /
		       (life.end - life.first - width);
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

static struct lb_error *search_container(struct lb_inquiry *inquiry,
					 const struct subjects *subjects, lb_id container)
{
	struct lb_burst_query query = lb_container_query(inquiry, LB_STREAM_CPU, container);
	struct lb_burst best = {0};
	bool habit = false;

	query.quantum = inquiry->evidence->sample_time;
	query.least_excess = LEAST_EXCESS;
	query.least_rate = LEAST_SHARE;
	lb_vector_for_each(subject, &subjects->all) {
		if (subject->container != container)
			continue;
		query.family = subject->function ? subjects->all.count : inquiry->containers.count;

		struct lb_burst burst = lb_find_burst(&subject->tally, &query);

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
	LB_CLEANUP(release_subjects) struct subjects subjects = {0};

	subjects.containers = lb_catalog_count(inquiry->evidence->catalog, LB_TABLE_CONTAINER);
	subjects.samples = calloc(subjects.containers, sizeof(*subjects.samples));
	if (!subjects.samples)
		return lb_error_no_memory();
	LB_TRY(sort_samples(inquiry, &subjects));
	lb_vector_for_each(container, &inquiry->containers) {
		LB_TRY(tally_samples(&subjects, *container));
		LB_TRY(search_container(inquiry, &subjects, *container));
		lb_vector_for_each(subject, &subjects.all)
			if (subject->container == *container)
				lb_tally_release(&subject->tally);
	}
	return NULL;
}
