/*
 * Crashes and OOM kills, with what the process did last.
 *
 * These need no baseline, and outrank every other finding. The hard part is the function. A crash
 * has a stack, but an OOM kill strikes wherever the process happens to be, and the last samples of
 * either show only the kernel tearing it down. So those are passed over, and the finding names
 * where it last took memory, waited or ran, and says that samples are too far apart to be sure.
 * Where the censuses show what grew before an OOM kill, that is the answer instead.
 */
#include "analyze/waits/site.h"
#include "explain/growth.h"
#include "model/incident.h"

#define LAST_WHILE LB_SECOND
#define LAST_SAMPLES 5
#define MOST_DEATHS 3
#define COST 1e15 /* above any other finding's */

struct death {
	const struct lb_diagnosis *diagnosis;
	struct lb_event event;
	struct lb_task task;
	lb_id container;
	bool oom;
};

/* From the earliest of the process's last few samples in `range`; none is of its teardown. */
static struct lb_range last_samples(const struct death *death, struct lb_range range)
{
	const struct lb_evidence *evidence = death->diagnosis->evidence;
	const struct lb_series *samples = &evidence->timeline.streams[LB_STREAM_CPU];
	size_t first = lb_series_first_at(samples, range.since), found = 0;
	struct lb_range last = {0};

	for (size_t row = lb_series_first_at(samples, range.until);
	     row-- > first && found < LAST_SAMPLES;) {
		lb_id task = lb_series_get(samples, row, LB_COL_TASK);

		if (lb_get_task(evidence->catalog, task)->pid != death->task.pid ||
		    lb_stack_is_startup_or_exit(evidence,
						lb_series_get(samples, row, LB_COL_STACK)))
			continue;
		last.since = lb_series_get(samples, row, LB_COL_TIME);
		if (!found++)
			last.until = last.since;
	}
	return last;
}

static const struct lb_interval *last_wait(const struct death *death, struct lb_range range)
{
	const struct lb_interval *last = NULL;

	lb_vector_for_each(wait, &death->diagnosis->evidence->waits)
		if (wait->tid == death->task.tid && wait->state != LB_WAIT_RUNNABLE &&
		    lb_range_overlap(wait->range, range))
			last = wait;
	return last;
}

static struct lb_error *blame_process(const struct death *death, enum lb_stream stream,
				      struct lb_range range, struct lb_blame *blame)
{
	struct lb_blame_query query = {stream, range, death->container, death->task.pid,
				       .without_baseline = true};

	return lb_blame(death->diagnosis->evidence, &query, blame);
}

static void put_last_seen(struct lb_suspect *suspect, const struct death *death,
			  enum lb_finding_kind kind, enum lb_stream stream, lb_id function,
			  const char *doing)
{
	suspect->kind = kind;
	suspect->stream = stream;
	suspect->function = function;
	lb_buffer_printf(&suspect->summary, "; it was last seen %s in %s", doing,
			 lb_say_string(death->diagnosis, function));
}

static struct lb_error *put_last_activity(struct lb_suspect *suspect, const struct death *death)
{
	const struct lb_diagnosis *diagnosis = death->diagnosis;
	struct lb_range ran = last_samples(death, suspect->range);
	const struct lb_interval *wait = last_wait(death, suspect->range);
	lb_id waited_in = wait ? lb_own_function(diagnosis->evidence, wait->stack) : 0;
	struct lb_blame faults, last, cpu;

	LB_TRY(blame_process(death, LB_STREAM_FAULT, suspect->range, &faults));
	LB_TRY(blame_process(death, LB_STREAM_CPU, suspect->range, &cpu));
	LB_TRY(blame_process(death, LB_STREAM_CPU, ran, &last));
	if (death->oom && faults.function)
		put_last_seen(suspect, death, LB_FINDING_FAULTS, LB_STREAM_FAULT, faults.function,
			      "taking memory");
	else if (waited_in && (!last.function || wait->range.since > ran.until))
		put_last_seen(suspect, death, LB_FINDING_WAIT, LB_STREAM_WAIT, waited_in,
			      "waiting");
	else if (last.function)
		put_last_seen(suspect, death, LB_FINDING_CPU, LB_STREAM_CPU, last.function,
			      "running");
	if (!cpu.samples) {
		lb_end_line(&suspect->detail,
			    "It used too little CPU time at the end to be sampled.");
		return NULL;
	}
	lb_buffer_printf(&suspect->detail, "In its last %s it used %s of CPU time",
			 lb_say_time(lb_range_length(suspect->range)).text,
			 lb_say_time(cpu.cpu_time).text);
	lb_put_share(&suspect->detail, diagnosis, &cpu);
	lb_end_line(&suspect->detail, ".");
	lb_end_line(&suspect->detail,
		    "Samples are %s%s apart, so the very last step may have been elsewhere.",
		    diagnosis->evidence->rate_varies ? "up to " : "",
		    lb_format_duration(diagnosis->evidence->sample_time).text);
	return NULL;
}

/* The kernel's frames only deliver the signal, so a stack of those alone names no place. */
static lb_id crash_site(const struct lb_evidence *evidence, lb_id stack)
{
	while (stack &&
	       lb_role_for_blame(evidence, lb_get_stack(evidence->catalog, stack)->frame) ==
		       LB_ROLE_KERNEL)
		stack = lb_get_stack(evidence->catalog, stack)->caller;
	return lb_wait_site(evidence->catalog, stack).function;
}

/* By Boyer and Moore's vote, so without a majority it is just one of them. */
lb_id lb_usual_crash_site(const struct lb_evidence *evidence, lb_id container,
			  struct lb_range range)
{
	const struct lb_series *events = &evidence->timeline.streams[LB_STREAM_EVENT];
	lb_id crash = lb_strings_find(&evidence->catalog->strings, LB_EVENT_CRASH), best = 0;
	size_t lead = 0;

	/* A process exits once its core is written. */
	for (size_t row = lb_series_first_at(events, lb_sub_or_zero(range.since, LAST_WHILE));
	     row < events->count && lb_series_get(events, row, LB_COL_TIME) <= range.until; row++) {
		if (lb_series_get(events, row, LB_COL_NAME) != crash ||
		    lb_container_of_row(evidence, LB_STREAM_EVENT, row) != container)
			continue;

		lb_id site = crash_site(evidence, lb_series_get(events, row, LB_COL_STACK));

		if (!site)
			continue;
		best = lead ? best : site;
		lead = site == best ? lead + 1 : lead - 1;
	}
	return best;
}

static struct lb_error *put_growth(struct lb_suspect *suspect, const struct death *death)
{
	struct lb_growth growth = lb_find_growth(death->diagnosis->evidence, death->container,
						 death->event.at[LB_COL_TIME]);

	if (growth.to <= growth.from)
		return NULL;
	growth.range.until = suspect->range.until;
	suspect->range = lb_range_join(suspect->range, growth.range);
	lb_buffer_printf(&suspect->summary, ", after its memory ");
	return lb_put_growth(suspect, death->diagnosis, &growth);
}

static struct lb_error *add_suspect(struct lb_diagnosis *diagnosis, const struct death *death)
{
	uint64_t time = death->event.at[LB_COL_TIME];
	struct lb_range range = lb_range_widen((struct lb_range){time, time}, LAST_WHILE, 0);
	LB_SUSPECT suspect = {
		LB_FINDING_CPU,
		LB_STREAM_EVENT,
		lb_range_common(range, diagnosis->evidence->range),
		death->container,
		.affected = death->container,
		/* Unless its last activity is known. */
		.function =
			death->oom ? 0
				   : crash_site(diagnosis->evidence, death->event.at[LB_COL_STACK]),
		/* The first death is the likeliest cause of the others. */
		.cost = COST - (time - diagnosis->evidence->range.since) / 1000.0,
		.death = true,
	};

	lb_buffer_printf(&suspect.summary, "%s",
			 death->task.pid > 0
				 ? lb_say_task(diagnosis, death->event.at[LB_COL_TASK]).text
				 : "A process");
	if (suspect.container)
		lb_buffer_printf(&suspect.summary, " of %s",
				 lb_say_container(diagnosis, suspect.container));
	if (death->oom)
		lb_buffer_printf(&suspect.summary, " was killed for lack of memory");
	else
		lb_buffer_printf(&suspect.summary, " crashed with %s",
				 lb_signal_name(death->event.at[LB_COL_VALUE]).text);
	if (suspect.function)
		lb_buffer_printf(&suspect.summary, " in %s",
				 lb_say_string(diagnosis, suspect.function));
	if (death->oom)
		LB_TRY(put_growth(&suspect, death));
	if (death->task.pid > 0 && suspect.stream != LB_STREAM_MEMORY)
		LB_TRY(put_last_activity(&suspect, death));
	if (death->oom)
		suspect.kind = LB_FINDING_MEMORY;
	lb_buffer_printf(&suspect.summary, ".");
	return lb_diagnosis_add(diagnosis, &suspect);
}

/* A restart loop has counted its crashes, and needs only one of them to come first. */
static bool is_repeat(const struct lb_diagnosis *diagnosis, const struct death *death)
{
	bool in_loop = false, has_one = false;

	lb_vector_for_each(suspect, &diagnosis->suspects) {
		if (suspect->container != death->container)
			continue;
		has_one |= suspect->death;
		in_loop |= suspect->kind == LB_FINDING_PROCESS && suspect->harm &&
			   lb_event_overlaps(&death->event,
					     lb_range_widen(suspect->range, LAST_WHILE, 0));
	}
	return in_loop && has_one && !death->oom;
}

struct lb_error *lb_detect_deaths(struct lb_diagnosis *diagnosis)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	size_t count = 0;

	for (size_t row = 0; row < evidence->timeline.streams[LB_STREAM_EVENT].count; row++) {
		struct death death = {diagnosis,
				      lb_timeline_event(&evidence->timeline, LB_STREAM_EVENT, row)};
		const char *name = lb_say_string(diagnosis, death.event.at[LB_COL_NAME]);

		death.task = *lb_get_task(evidence->catalog, death.event.at[LB_COL_TASK]);
		death.container = lb_container_of_task(evidence, death.event.at[LB_COL_TASK]);
		death.oom = strcmp(name, LB_EVENT_OOM) == 0;
		if ((death.oom || strcmp(name, LB_EVENT_CRASH) == 0) &&
		    lb_event_overlaps(&death.event, diagnosis->focus.range) &&
		    lb_evidence_wants_task(evidence, death.event.at[LB_COL_TASK]) &&
		    !is_repeat(diagnosis, &death) && count++ < MOST_DEATHS)
			LB_TRY(add_suspect(diagnosis, &death));
	}
	if (count > MOST_DEATHS)
		lb_note(diagnosis->caveats, "%zu more %s killed.", count - MOST_DEATHS,
			count - MOST_DEATHS == 1 ? "process crashed or was"
						 : "processes crashed or were");
	return NULL;
}
