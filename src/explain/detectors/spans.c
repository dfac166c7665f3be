/*
 * The application's spans that took far longer than others of their name and container.
 *
 * Lengths of requests have a long tail, so a span is compared with the longest of the others and
 * not with their mean; statistics/outlier.h does that. A slow span is a symptom. To lead to the
 * cause, the finding says whether its thread mostly ran or waited, and where. Short waits are not
 * recorded, so where samples and waits together cover little of the span, it names no function.
 */
#include "explain/detector.h"
#include "explain/statistics/outlier.h"

#define SHORTEST (20 * LB_MILLISECOND)
#define SHORTEST_EPISODE (80 * LB_MILLISECOND)
#define LEAST_PEERS 3

static bool is_eligible(void *context, const struct lb_interval *span)
{
	const struct lb_diagnosis *diagnosis = context;
	const struct lb_evidence *evidence = diagnosis->evidence;

	return lb_range_length(span->range) >= SHORTEST &&
	       lb_ranges_overlap(span->range, diagnosis->focus.range) &&
	       lb_evidence_wants_task(evidence, span->task) &&
	       (diagnosis->focus.even_start_up ||
		span->range.since >=
			lb_container_life(evidence, span->container).since + LB_START_UP);
}

/* Gives the time that the span's thread spent in recorded waits, and the longest of them. */
static uint64_t time_waiting(const struct lb_evidence *evidence, const struct lb_interval *span,
			     const struct lb_interval **longest)
{
	struct lb_wait_list waits = lb_waits_of_thread(evidence, span->tid, span->range);
	uint64_t all = 0, most = 0;

	lb_vector_for_each(wait, &waits) {
		uint64_t length = lb_range_overlap(wait->range, span->range);

		all += length;
		if (length > most) {
			most = length;
			*longest = wait;
		}
	}
	return all;
}

static struct lb_error *account_for(struct lb_suspect *suspect,
				    const struct lb_diagnosis *diagnosis,
				    const struct lb_interval *span)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	struct lb_blame_query query = {LB_STREAM_CPU, span->range, span->container,
				       .tid = span->tid};
	const struct lb_interval *wait = NULL;
	double waiting = time_waiting(evidence, span, &wait), length = lb_range_length(span->range);
	struct lb_blame blame;

	LB_TRY(lb_blame(evidence, &query, &blame));

	double running = LB_MIN(blame.cpu_time, length);

	if (running + waiting < length / 3) {
		lb_end_line(&suspect->detail,
			    "Its thread was mostly off the CPU, in waits that were not recorded.");
		return NULL;
	}
	suspect->function =
		wait && waiting > running ? lb_own_function(evidence, wait->stack) : blame.function;
	lb_end_line(&suspect->detail, "Its thread %s for %s%s%s.",
		    running >= waiting ? "ran" : "waited",
		    lb_say_time(LB_MAX(running, waiting)).text,
		    suspect->function ? ", mostly in " : "",
		    lb_say_string(diagnosis, suspect->function));
	return NULL;
}

static struct lb_error *add_suspect(void *context, const struct lb_episode *episode)
{
	struct lb_diagnosis *diagnosis = context;
	const struct lb_interval *span = episode->longest;
	LB_SUSPECT suspect = {LB_FINDING_SPAN,
			      LB_STREAM_MARK,
			      episode->range,
			      span->container,
			      .affected = span->container,
			      .harm = lb_range_length(episode->range)};

	if (suspect.harm < SHORTEST_EPISODE || !lb_diagnosis_has_room(diagnosis, suspect.harm))
		return NULL;
	lb_buffer_printf(&suspect.summary, "The span \"%s\" of %s %s %s; usually %s.",
			 lb_say_string(diagnosis, span->name),
			 lb_say_owner(diagnosis, span->container, span->task),
			 span->ongoing ? "had not ended after" : "took",
			 lb_say_time(lb_range_length(span->range)).text,
			 lb_format_duration(episode->typical).text);
	if (episode->count > 1)
		lb_end_line(&suspect.detail, "%s in a row were about as slow.",
			    lb_format_count(episode->count).text);
	LB_TRY(account_for(&suspect, diagnosis, span));
	return lb_diagnosis_add(diagnosis, &suspect);
}

struct lb_error *lb_detect_spans(struct lb_diagnosis *diagnosis)
{
	struct lb_outlier_search search = {LEAST_PEERS, is_eligible, add_suspect, diagnosis};

	return lb_find_outliers(&diagnosis->evidence->spans, &search);
}
