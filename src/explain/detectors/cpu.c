/*
 * CPU bursts: a container that used more CPU time than it usually does, or spent it on something
 * new.
 *
 * A container's total alone would miss the second kind, since one that is always busy changes only
 * in what it runs. So each of the application's functions, with its callees, is tallied too, and
 * the most surprising burst of any of them stands for the container. Among thousands of functions
 * some will burst by chance. The threshold therefore grows with their number on the whole host,
 * which is why a first pass only counts them.
 */
#include "base/parallel.h"
#include "explain/subjects.h"

#define LEAST_EXCESS (70 * LB_MILLISECOND)
#define LEAST_SHARE 0.25 /* of one CPU */
#define SAMPLES_FOR_A_THREAD 10000

struct outcome {
	size_t subjects;
	struct lb_burst burst;
	double used, usual; /* by all of the container, during that */
	bool habit;
};

/* Containers are searched side by side, and accused one after another. */
struct search {
	const struct lb_diagnosis *diagnosis;
	struct lb_subjects subjects[LB_MAX_WORKERS];
	struct outcome *outcomes; /* in the order of the diagnosis's containers */
	size_t family;
};

static void release_search(struct search *search)
{
	for (size_t i = 0; i < LB_MAX_WORKERS; i++)
		lb_subjects_release(&search->subjects[i]);
	free(search->outcomes);
}

static struct lb_error *add_suspect(struct lb_diagnosis *diagnosis, lb_id container,
				    const struct outcome *outcome)
{
	const struct lb_burst *burst = &outcome->burst;
	LB_SUSPECT suspect = {LB_FINDING_CPU, LB_STREAM_CPU, burst->range, container,
			      .cost = burst->amount - burst->usual};
	struct lb_blame_query query = {LB_STREAM_CPU, burst->range, container};
	struct lb_blame blame;

	if (!lb_diagnosis_has_room(diagnosis, suspect.cost))
		return NULL;
	LB_TRY(lb_blame(diagnosis->evidence, &query, &blame));
	suspect.function = blame.function;
	lb_buffer_printf(&suspect.summary, "%s used %s of CPU time",
			 lb_say_owner(diagnosis, container, blame.task),
			 lb_say_time(outcome->used).text);
	lb_put_share(&suspect.summary, diagnosis, &blame);
	lb_buffer_printf(&suspect.summary, ".");
	lb_buffer_printf(&suspect.detail, "In as long a time %s usually uses %s",
			 container ? "it" : lb_say_container(diagnosis, 0),
			 lb_say_time(outcome->usual).text);
	if (blame.function && lb_say_time(outcome->usual).text[0] != 'n')
		lb_buffer_printf(&suspect.detail, ", %.0f%% of it there", 100 * blame.usual_share);
	lb_end_line(&suspect.detail, ".");
	lb_put_task_and_caller(&suspect.detail, diagnosis, &blame);
	return lb_diagnosis_add(diagnosis, &suspect);
}

static struct lb_error *count_subjects(void *context, size_t worker, size_t index)
{
	struct search *search = context;

	LB_TRY(lb_subjects_list(&search->subjects[worker],
				search->diagnosis->containers.items[index]));
	search->outcomes[index].subjects = search->subjects[worker].all.count;
	return NULL;
}

static void measure_use(const struct lb_tally *whole, const struct lb_burst_query *query,
			struct outcome *outcome)
{
	struct lb_slots window = lb_grid_slots(query->grid, outcome->burst.range);
	struct lb_slots life = lb_grid_slots(query->grid, query->life);
	double width = window.end - window.first;

	outcome->used = lb_tally_sum(whole, window);
	outcome->usual = (lb_tally_sum(whole, life) - outcome->used) * width /
			 (life.end - life.first - width);
}

static struct lb_error *search_container(void *context, size_t worker, size_t index)
{
	struct search *search = context;
	const struct lb_diagnosis *diagnosis = search->diagnosis;
	struct lb_subjects *subjects = &search->subjects[worker];
	struct outcome *outcome = &search->outcomes[index];
	lb_id container = diagnosis->containers.items[index];
	struct lb_burst_query query = lb_container_query(diagnosis, LB_STREAM_CPU, container);

	query.quantum = diagnosis->evidence->rate_varies ? 1 : diagnosis->evidence->sample_time;
	query.least_excess = LEAST_EXCESS;
	query.least_rate = LEAST_SHARE;
	LB_TRY(lb_subjects_list(subjects, container));
	LB_TRY(lb_subjects_tally(subjects, &query));
	for (size_t i = 0; i < subjects->all.count; i++) {
		lb_id function = subjects->all.items[i].function;

		if (!subjects->tallies.items[i].points.count)
			continue;
		query.heaviest = subjects->tallies.items[0].heaviest;
		query.family = function ? search->family : diagnosis->containers.count;

		struct lb_burst burst = lb_find_burst(&subjects->tallies.items[i], &query);

		outcome->habit |= burst.verdict == LB_BURST_HABIT && !function;
		if (burst.verdict == LB_BURST_FOUND && burst.surprise > outcome->burst.surprise &&
		    !lb_burst_is_startup_or_exit(diagnosis, LB_STREAM_CPU, container, function,
						 &burst))
			outcome->burst = burst;
	}
	if (outcome->burst.verdict)
		measure_use(&subjects->tallies.items[0], &query, outcome);
	return NULL;
}

struct lb_error *lb_detect_cpu(struct lb_diagnosis *diagnosis)
{
	size_t count = diagnosis->containers.count;
	size_t workers =
		diagnosis->evidence->timeline.streams[LB_STREAM_CPU].count / SAMPLES_FOR_A_THREAD;
	LB_CLEANUP(release_search)
	struct search search = {diagnosis, .outcomes = calloc(count, sizeof(struct outcome))};

	if (!search.outcomes)
		return lb_error_no_memory();
	for (size_t i = 0; i < LB_MAX_WORKERS; i++)
		search.subjects[i].diagnosis = diagnosis;
	LB_TRY(lb_in_parallel(count_subjects, &search, count, workers));
	for (size_t i = 0; i < count; i++)
		search.family += search.outcomes[i].subjects;
	LB_TRY(lb_in_parallel(search_container, &search, count, workers));
	for (size_t i = 0; i < count; i++) {
		lb_id container = diagnosis->containers.items[i];

		if (search.outcomes[i].burst.verdict)
			LB_TRY(add_suspect(diagnosis, container, &search.outcomes[i]));
		else if (search.outcomes[i].habit && diagnosis->focus.range.until != UINT64_MAX)
			lb_note(diagnosis->caveats,
				"%s was busy then, but it is as busy at other times.",
				lb_say_container(diagnosis, container));
	}
	return NULL;
}
