/*
 * Programs that keep ending, storms of new processes, and servers that went away.
 *
 * A restart loop is a run of one program's exits, each of a process that began after the last had
 * ended. Scripts run commands that fail all day, so the run must begin with the end of something
 * that had lived long, or be of a container's own restarts, or of crashes. A server's one exit is
 * worth nothing by itself, and is there to explain what happened to its callers.
 */
#include <math.h>

#include "base/collections/keyed.h"
#include "explain/detector.h"
#include "model/incident.h"

#define LONG_LIFE (5 * LB_SECOND)
#define LONGEST_PAUSE (40 * LB_SECOND) /* between exits, as a supervisor backs off */
#define FEWEST_FAILURES 3
#define FEWEST_CLEAN_EXITS 8
#define FEWEST_UNPROVOKED 8			 /* where the first exit is not in the recording */
#define START_OF_A_PROGRAM (50 * LB_MILLISECOND) /* a command in a script fails sooner */
#define CHECK_WEIGHT 0.1
#define LEAST_PROCESSES 100
#define LEAST_PER_SECOND 40.0
#define TIME_PER_PROCESS LB_MILLISECOND

struct run {
	lb_id container, name;
	struct lb_range range;
	size_t exits, failures, last_failure;
	size_t siblings; /* crashes of a pool's other workers, which prove no restart */
	uint64_t last_sibling;
	double lifetimes;
	bool began_with_a_server, crashed;
};

struct runs {
	LB_VECTOR(struct run) all;
	struct lb_map index; /* by container and name; plus one */
};

static void release_runs(struct runs *runs)
{
	lb_vector_release(&runs->all);
	lb_map_release(&runs->index);
}

static uint64_t known(const struct lb_event *event, enum lb_column column)
{
	return event->at[column] == LB_ABSENT ? 0 : event->at[column];
}

static bool failed(const struct lb_event *exit)
{
	return known(exit, LB_COL_STATUS) || known(exit, LB_COL_SIGNAL);
}

static void put_program(struct lb_buffer *out, const struct lb_diagnosis *diagnosis, lb_id name,
			lb_id container)
{
	const char *owner = lb_say_container(diagnosis, container);

	if (name && strcmp(lb_say_string(diagnosis, name), owner) != 0)
		lb_buffer_printf(out, "%s of ", lb_say_string(diagnosis, name));
	lb_buffer_printf(out, "%s", owner);
}

static void put_outcome(struct lb_buffer *out, const struct lb_event *exit)
{
	if (known(exit, LB_COL_SIGNAL))
		lb_buffer_printf(out, ", killed by %s",
				 lb_signal_name(exit->at[LB_COL_SIGNAL]).text);
	else if (exit->at[LB_COL_STATUS] != LB_ABSENT)
		lb_buffer_printf(out, ", with status %s",
				 lb_say_count(exit->at[LB_COL_STATUS]).text);
}

static size_t restarts_within(const struct lb_evidence *evidence, const struct run *run)
{
	const struct lb_service *service = lb_service_find(&evidence->services, run->container);
	size_t count = 0;

	for (size_t i = 1; service && i < service->members.count; i++)
		count += lb_range_holds(run->range, service->members.items[i].seen.since);
	return count;
}

static bool is_of_a_server(const struct lb_evidence *evidence, const struct run *run)
{
	return run->began_with_a_server || run->crashed ||
	       restarts_within(evidence, run) + 1 >= FEWEST_FAILURES;
}

static bool is_loop(const struct lb_evidence *evidence, const struct run *run)
{
	if (run->failures < FEWEST_FAILURES)
		return run->began_with_a_server && run->exits >= FEWEST_CLEAN_EXITS &&
		       run->range.since > evidence->range.since +
						  lb_range_length(run->range) / run->exits * 4 &&
		       lb_range_length(run->range) < run->exits * LB_SECOND &&
		       !lb_map_get(&evidence->answering, run->container);
	return is_of_a_server(evidence, run) ||
	       (run->failures >= FEWEST_UNPROVOKED && run->failures == run->exits &&
		run->lifetimes >= (double)START_OF_A_PROGRAM * run->exits);
}

static struct lb_error *judge_run(struct lb_diagnosis *diagnosis, const struct run *run)
{
	const struct lb_evidence *evidence = diagnosis->evidence;

	if (!is_loop(evidence, run) || !lb_ranges_overlap(run->range, diagnosis->focus.range))
		return NULL;

	struct lb_event last =
		lb_timeline_event(&evidence->timeline, LB_STREAM_PROCESS, run->last_failure);
	size_t restarts = restarts_within(evidence, run);

	LB_SUSPECT suspect = {LB_FINDING_PROCESS,
			      LB_STREAM_PROCESS,
			      {run->range.since, LB_MAX(run->range.until, run->last_sibling)},
			      run->container,
			      .affected = run->container};

	if (run->crashed)
		suspect.function = lb_usual_crash_site(evidence, run->container, suspect.range);
	/* A server did no work for all that time. Anything else may be a health check. */
	if (is_of_a_server(evidence, run))
		suspect.harm = lb_range_length(run->range) + 1;
	else
		suspect.cost = CHECK_WEIGHT * lb_range_length(run->range);

	put_program(&suspect.summary, diagnosis, run->name, run->container);
	lb_buffer_printf(&suspect.summary, " exited %s times in %s",
			 lb_say_count(run->exits + run->siblings).text,
			 lb_say_time(lb_range_length(suspect.range)).text);
	put_outcome(&suspect.summary, &last);
	lb_put_function(&suspect.summary, diagnosis, suspect.function);
	lb_buffer_printf(&suspect.summary, ".");
	lb_end_line(&suspect.detail, "%s started again each time, and lived for about %s.",
		    restarts ? "The container was" : "It was",
		    lb_format_duration(fmin(run->lifetimes / (run->exits - 1), 1e18)).text);
	return lb_diagnosis_add(diagnosis, &suspect);
}

static struct lb_error *suspect_departure(struct lb_diagnosis *diagnosis, lb_id container,
					  const struct lb_event *exit)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_service *service = lb_service_find(&evidence->services, container);
	uint64_t time = exit->at[LB_COL_TIME], back = time;
	LB_SUSPECT suspect = {LB_FINDING_PROCESS, LB_STREAM_PROCESS, .container = container,
			      .affected = container};

	for (size_t i = 0; service && i < service->members.count; i++) {
		const struct lb_lifetime *member = &service->members.items[i];

		if (member->seen.until >= time && member->seen.until < time + LB_SECOND)
			back = i + 1 < service->members.count ? member[1].seen.since
							      : evidence->range.until;
	}
	if (back < time || (back == time && !failed(exit)) ||
	    !lb_map_get(&evidence->answering, container))
		return NULL;
	suspect.range = lb_range_common(evidence->range, (struct lb_range){time, back + LONG_LIFE});
	put_program(&suspect.summary, diagnosis, exit->at[LB_COL_NAME], container);
	lb_buffer_printf(&suspect.summary, " exited");
	put_outcome(&suspect.summary, exit);
	lb_buffer_printf(&suspect.summary, ".");
	return lb_ranges_overlap(suspect.range, diagnosis->focus.range)
		       ? lb_diagnosis_add(diagnosis, &suspect)
		       : NULL;
}

static struct lb_error *add_exit(struct lb_diagnosis *diagnosis, struct runs *runs, size_t row,
				 lb_id container)
{
	struct lb_event exit =
		lb_timeline_event(&diagnosis->evidence->timeline, LB_STREAM_PROCESS, row);
	uint64_t time = exit.at[LB_COL_TIME], lifetime = known(&exit, LB_COL_LIFETIME);
	struct run *run =
		lb_keyed_item(&runs->index, &runs->all, exit.at[LB_COL_NAME], (struct run){0});

	if (!run)
		return lb_error_no_memory();

	bool was_alongside = lb_sub_or_zero(time, lifetime) + LB_MILLISECOND < run->range.until;

	if (lifetime >= LONG_LIFE)
		LB_TRY(suspect_departure(diagnosis, container, &exit));
	if (run->exits && time > run->range.until + LONGEST_PAUSE) {
		LB_TRY(judge_run(diagnosis, run));
		run->exits = 0;
	}
	if (run->exits && run->crashed && lb_signal_is_crash(known(&exit, LB_COL_SIGNAL)) &&
	    was_alongside) {
		run->siblings++;
		run->last_sibling = time;
	}
	/* Clean exits before the first failure are another matter, and so are those after. */
	if (!run->exits || (failed(&exit) && !run->failures))
		*run = (struct run){container,
				    exit.at[LB_COL_NAME],
				    {time, time},
				    .began_with_a_server = lifetime >= LONG_LIFE};
	else if (was_alongside || (run->failures && !failed(&exit)))
		return NULL;
	else
		run->lifetimes += lifetime;
	run->range.until = time;
	run->exits++;
	run->failures += failed(&exit);
	run->last_failure = row;
	run->crashed |= lb_signal_is_crash(known(&exit, LB_COL_SIGNAL));
	return NULL;
}

static struct lb_error *suspect_storm(struct lb_diagnosis *diagnosis, lb_id container,
				      const struct lb_burst *burst)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_series *series = &evidence->timeline.streams[LB_STREAM_PROCESS];
	struct lb_row_list rows = lb_samples_of(evidence, LB_STREAM_PROCESS, container,
						burst->range.since, burst->range.until + LB_SECOND);
	LB_SUSPECT suspect = {
		LB_FINDING_PROCESS,    LB_STREAM_PROCESS,
		burst->range,	       container,
		.affected = container, .cost = (burst->amount - burst->usual) * TIME_PER_PROCESS,
		.in_kernel = true,     .routine = lb_range_length(burst->range) < LB_BRIEF};
	LB_CLEANUP(lb_map_release) struct lb_map counts = {0};
	uint64_t most = 0;
	lb_id name = 0, parent = 0;
	struct lb_blame blame = {0};

	lb_vector_for_each(row, &rows) {
		lb_id each = lb_series_get(series, *row, LB_COL_NAME);
		uint64_t count = lb_map_get(&counts, each) +
				 (lb_series_get(series, *row, LB_COL_WEIGHT) & UINT32_MAX) + 1;

		if (!lb_map_put(&counts, each, count))
			return lb_error_no_memory();
		if (count > most) {
			most = count;
			name = each;
			parent = lb_series_get(series, *row, LB_COL_OTHER_TASK) ?: parent;
		}
	}

	int32_t pid = lb_get_task(evidence->catalog, parent)->pid;

	if (pid > 0)
		LB_TRY(lb_blame(evidence,
				&(struct lb_blame_query){LB_STREAM_CPU, burst->range, container,
							 pid, .own_code_only = true},
				&blame));
	/* A shell's own C functions say nothing of its script. */
	suspect.function = lb_stack_has_source(evidence->catalog, blame.stack) ? blame.function : 0;
	lb_buffer_printf(&suspect.summary, "%s started about %s processes, mostly %s; usually %s.",
			 lb_say_container(diagnosis, container), lb_say_count(burst->amount).text,
			 lb_say_string(diagnosis, name),
			 burst->usual < 0.5 ? "none" : lb_say_count(burst->usual).text);
	if (parent) {
		lb_buffer_printf(&suspect.detail, "%s started them",
				 lb_say_task(diagnosis, parent).text);
		lb_put_function(&suspect.detail, diagnosis, suspect.function);
		lb_end_line(&suspect.detail, ".");
	}
	if (!lb_evidence_wants_container(evidence, container))
		return NULL;
	return lb_diagnosis_add(diagnosis, &suspect);
}

static struct lb_error *search_container(struct lb_diagnosis *diagnosis, lb_id container)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_series *series = &evidence->timeline.streams[LB_STREAM_PROCESS];
	struct lb_row_list rows =
		lb_samples_of(evidence, LB_STREAM_PROCESS, container, 0, UINT64_MAX);
	struct lb_burst_query query = lb_container_query(diagnosis, LB_STREAM_COUNTER, container);
	LB_CLEANUP(lb_tally_release) struct lb_tally exits = {0};
	LB_CLEANUP(release_runs) struct runs runs = {0};

	lb_vector_for_each(row, &rows) {
		uint64_t time = lb_series_get(series, *row, LB_COL_TIME);
		uint64_t weight = lb_series_get(series, *row, LB_COL_WEIGHT);

		if (lb_series_get(series, *row, LB_COL_PROCESS_KIND) != LB_PROCESS_EXIT)
			continue;
		/* Many are added up over a second. */
		lb_tally_spread(
			&exits, query.grid,
			(struct lb_range){lb_sub_or_zero(time, weight > 1 ? LB_SECOND : 1), time},
			weight);
		LB_TRY(add_exit(diagnosis, &runs, *row, container));
	}
	lb_vector_for_each(run, &runs.all)
		LB_TRY(judge_run(diagnosis, run));
	LB_TRY(lb_tally_finish(&exits));
	query.life = evidence->range;
	query.least_excess = LEAST_PROCESSES;
	query.least_rate = LEAST_PER_SECOND / LB_SECOND;

	struct lb_burst burst = lb_find_burst(&exits, &query);

	return burst.verdict == LB_BURST_FOUND ? suspect_storm(diagnosis, container, &burst) : NULL;
}

struct lb_error *lb_detect_processes(struct lb_diagnosis *diagnosis)
{
	lb_vector_for_each(container, &diagnosis->containers)
		LB_TRY(search_container(diagnosis, *container));
	return NULL;
}
