/*
 * Requests are not counted anywhere, but a caller that makes more of them uses more CPU time, and
 * one that is merely kept waiting does not. So the callers whose CPU time rose are followed
 * upstream. The last is to blame only if it did something new, and did not just pass load on.
 */
#include "explain/demand.h"

#include <math.h>

#define LEAST_RATIO 1.8
#define LEAST_SAMPLES 8
#define MANY_CALLS 30

static bool is_new_client(const struct lb_evidence *evidence, const struct lb_interval *call,
			  struct lb_range range)
{
	return lb_is_young(evidence, call->task, range.since) &&
	       !lb_map_get(&evidence->answering, call->container);
}

static size_t count_calls(const struct lb_evidence *evidence, const struct lb_interval *like,
			  struct lb_range range)
{
	struct lb_row_list rows = lb_waits_of(evidence, like->container);
	size_t count = 0;

	lb_vector_for_each(row, &rows)
		count += evidence->waits.items[*row].peer == like->peer &&
			 lb_ranges_overlap(evidence->waits.items[*row].range, range);
	return count;
}

/* The call, made in `range` by one that is not in `chain`, whose caller's CPU time rose the most.
 */
static const struct lb_interval *busier_call(const struct lb_diagnosis *diagnosis,
					     const struct lb_chain *chain, struct lb_range range,
					     bool only_new)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	lb_id server = chain->containers[chain->count - 1], judged = server;
	const struct lb_interval *best = NULL;
	double most = LEAST_RATIO;

	lb_vector_for_each(wait, &evidence->waits) {
		if (wait->connection != LB_CONNECTION_OPENED || wait->peer != server ||
		    wait->container == judged || !lb_range_overlap(wait->range, range))
			continue;
		judged = wait->container;

		double used = lb_cpu_time_of(evidence, judged, range);
		double usual = lb_usual_cpu_time(evidence, judged, range);
		bool is_new = is_new_client(evidence, wait, range);
		double ratio = is_new ? 1000 + used : used / (usual + evidence->sample_time);
		bool is_known = false;

		for (size_t i = 0; i < chain->count; i++)
			is_known |= chain->containers[i] == judged;
		if (!is_known && ratio > most &&
		    (is_new ? count_calls(evidence, wait, range) >= (only_new ? 1 : MANY_CALLS)
			    : !only_new && used - usual >= LEAST_SAMPLES * evidence->sample_time)) {
			most = ratio;
			best = wait;
		}
	}
	return best;
}

static void blame_caller(struct lb_suspect *suspect, const struct lb_diagnosis *diagnosis,
			 const struct lb_interval *call, const struct lb_blame *blame)
{
	struct lb_buffer effect = suspect->summary;

	suspect->container = call->container;
	suspect->function = call->in_loop || !call->stack || lb_is_new_code(blame)
				    ? blame->function
				    : lb_own_function(diagnosis->evidence, call->stack);
	suspect->routine = lb_is_routine(diagnosis, call->task, suspect->range);
	suspect->summary = (struct lb_buffer){.failed = effect.failed};
	lb_buffer_printf(&suspect->summary, "%s sent %s far more requests than usual",
			 lb_say_container(diagnosis, call->container),
			 lb_say_container(diagnosis, call->peer));
	if (suspect->function)
		lb_buffer_printf(&suspect->summary, ", from %s",
				 lb_say_string(diagnosis, suspect->function));
	lb_buffer_printf(&suspect->summary, ".");
	lb_buffer_put(&effect, "", 1);
	lb_buffer_put(&effect, suspect->detail.bytes, suspect->detail.size);
	effect.failed |= suspect->detail.failed;
	lb_buffer_release(&suspect->detail);
	suspect->detail = effect;
}

struct lb_error *lb_look_for_demand(const struct lb_diagnosis *diagnosis,
				    const struct lb_blame *blame, struct lb_suspect *suspect)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	struct lb_chain chain = {{suspect->container}, 1};
	const struct lb_interval *call = NULL, *next;
	struct lb_blame caller;

	if (!lb_map_get(&evidence->answering, suspect->container) ||
	    suspect->kind != LB_FINDING_CPU)
		return NULL;
	if (lb_is_new_code(blame)) {
		if (!(call = busier_call(diagnosis, &chain, suspect->range, true)))
			return NULL;
		lb_buffer_printf(&suspect->detail, "%s began to call it then",
				 lb_say_container(diagnosis, call->container));
		lb_put_function(&suspect->detail, diagnosis,
				lb_own_function(evidence, call->stack));
		lb_end_line(&suspect->detail, ".");
		return NULL;
	}
	while (chain.count < LB_LONGEST_CHAIN &&
	       (next = busier_call(diagnosis, &chain, suspect->range, false))) {
		call = next;
		lb_chain_extend(&chain, call->container);
	}
	if (!call)
		return NULL;
	LB_TRY(lb_blame(evidence,
			&(struct lb_blame_query){LB_STREAM_CPU, suspect->range, call->container},
			&caller));
	if (!lb_map_get(&evidence->serving, call->container) ||
	    is_new_client(evidence, call, suspect->range) || lb_is_new_code(&caller))
		blame_caller(suspect, diagnosis, call, &caller);
	else
		lb_end_line(
			&suspect->detail,
			"It did more of its usual work, and %s, which calls it, was busier too.",
			lb_say_container(diagnosis, chain.containers[1]));
	return NULL;
}
