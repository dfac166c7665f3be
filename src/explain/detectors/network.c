/*
 * Lost packets, full listen queues and connects that failed.
 *
 * A failed connect is the far end's, where that is known. A retransmit does not tell which end lost
 * the packet, so it counts for both, and the container that has a part in most of them is named.
 */
#include "analyze/significance.h"
#include "base/collections/keyed.h"
#include "explain/detector.h"

#define LEAST_ERRORS 4
#define LONGEST_PAUSE (3 * LB_SECOND)
#define MOST_OF_THEM 0.4
#define SERVER_END 1.01 /* settles a tie */

static const double time_lost[] = {
	[LB_NETWORK_RETRANSMIT] = 200 * LB_MILLISECOND, /* the least timeout */
	[LB_NETWORK_FAILED_CONNECT] = 500 * LB_MILLISECOND,
	[LB_NETWORK_LISTEN_OVERFLOW] = 500 * LB_MILLISECOND,
};

struct errors {
	lb_id container;
	enum lb_network_kind kind;
	struct lb_tally tally;
	size_t heaviest; /* a row */
	bool wanted;
};

struct all_errors {
	LB_VECTOR(struct errors) all;
	struct lb_map index; /* by container and kind; plus one */
};

static void release_errors(struct all_errors *errors)
{
	lb_vector_for_each(each, &errors->all)
		lb_tally_release(&each->tally);
	lb_vector_release(&errors->all);
	lb_map_release(&errors->index);
}

/* None unless it is a recorded container. */
static lb_id far_end_of(const struct lb_evidence *evidence, const struct lb_event *event)
{
	lb_id peer = lb_far_end(evidence, event->at[LB_COL_PEER], event->at[LB_COL_TARGET]);

	return lb_service_find(&evidence->services, peer) ? peer : 0;
}

static struct lb_error *count(struct all_errors *errors, const struct lb_diagnosis *diagnosis,
			      size_t row, lb_id container, double weight)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	const struct lb_series *series = &evidence->timeline.streams[LB_STREAM_NETWORK];
	uint64_t kind = lb_series_get(series, row, LB_COL_NETWORK_KIND);
	uint64_t time = lb_series_get(series, row, LB_COL_TIME);
	struct errors *each = lb_keyed_item(&errors->index, &errors->all, kind << 32 | container,
					    (struct errors){container, kind, .heaviest = row});

	if (!each)
		return lb_error_no_memory();
	lb_tally_spread(&each->tally, &diagnosis->grids[LB_STREAM_COUNTER],
			(struct lb_range){lb_sub_or_zero(time, LB_SECOND / 2), time},
			weight * lb_series_get(series, row, LB_COL_WEIGHT));
	if (lb_series_get(series, row, LB_COL_WEIGHT) >
	    lb_series_get(series, each->heaviest, LB_COL_WEIGHT))
		each->heaviest = row;
	each->wanted |= lb_evidence_wants_container(evidence, container) ||
			lb_evidence_wants_container(
				evidence, lb_container_of_row(evidence, LB_STREAM_NETWORK, row));
	return NULL;
}

static struct lb_error *count_row(struct all_errors *errors, const struct lb_diagnosis *diagnosis,
				  size_t row)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	struct lb_event event = lb_timeline_event(&evidence->timeline, LB_STREAM_NETWORK, row);
	lb_id own = lb_container_of_task(evidence, event.at[LB_COL_TASK]),
	      far = far_end_of(evidence, &event);
	bool opened = event.at[LB_COL_CONNECTION] == LB_CONNECTION_OPENED;

	switch (event.at[LB_COL_NETWORK_KIND]) {
	case LB_NETWORK_RETRANSMIT:
		if (far && far != own)
			LB_TRY(count(errors, diagnosis, row, far, opened ? SERVER_END : 1));
		return count(errors, diagnosis, row, own, opened ? 1 : SERVER_END);
	case LB_NETWORK_FAILED_CONNECT:
		return count(errors, diagnosis, row, far ?: own, 1);
	case LB_NETWORK_LISTEN_OVERFLOW:
		return count(errors, diagnosis, row, own, 1);
	default:
		return NULL;
	}
}

static struct lb_error *add_suspect(struct lb_diagnosis *diagnosis, const struct errors *errors,
				    const struct lb_burst *burst)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	struct lb_event event =
		lb_timeline_event(&evidence->timeline, LB_STREAM_NETWORK, errors->heaviest);
	lb_id own = lb_container_of_task(evidence, event.at[LB_COL_TASK]);
	LB_SUSPECT suspect = {LB_FINDING_NETWORK,
			      LB_STREAM_NETWORK,
			      burst->range,
			      errors->container,
			      .affected = errors->container,
			      .errors = errors->kind,
			      .far_end = own == errors->container ? far_end_of(evidence, &event)
								  : own};
	const char *name = lb_say_container(diagnosis, errors->container);
	const char *target = lb_say_string(diagnosis, event.at[LB_COL_TARGET]);
	const char *other = suspect.far_end ? lb_say_container(diagnosis, suspect.far_end)
			    : *target	    ? target
					    : "other hosts";
	struct lb_short_text amount =
		lb_say_count(burst->amount / (burst->amount > 50 ? SERVER_END : 1));

	*(errors->kind == LB_NETWORK_RETRANSMIT ? &suspect.cost : &suspect.harm) =
		(burst->amount - burst->usual) * time_lost[errors->kind];
	if (errors->kind == LB_NETWORK_RETRANSMIT) {
		lb_buffer_printf(&suspect.summary,
				 "Packets to or from %s were lost: about %s were sent again", name,
				 amount.text);
		lb_end_line(&suspect.detail,
			    "Most often the other end was %s. Where they were lost cannot be seen.",
			    other);
	} else if (errors->kind == LB_NETWORK_LISTEN_OVERFLOW) {
		lb_buffer_printf(&suspect.summary,
				 "The listen queue of %s was full, and turned away about %s "
				 "attempts to connect",
				 name, amount.text);
		lb_end_line(&suspect.detail,
			    "It did not accept fast enough%s%s. A client tries again after a "
			    "second or more.",
			    *target ? " at " : "", target);
	} else {
		lb_buffer_printf(&suspect.summary, "About %s connects from %s to %s failed (%s)",
				 amount.text, lb_say_container(diagnosis, own),
				 own == errors->container ? other : name,
				 lb_say_string(diagnosis, event.at[LB_COL_REASON]));
	}
	lb_buffer_printf(&suspect.summary, "; usually %s.",
			 burst->usual < 0.5 ? "none" : lb_say_count(burst->usual).text);
	return lb_diagnosis_add(diagnosis, &suspect);
}

/* Retries come in waves, which would each excuse the next. */
static struct lb_burst find_train(const struct lb_tally *tally, const struct lb_burst_query *query)
{
	struct lb_slots life = lb_grid_slots(query->grid, query->life), train = {0};
	struct lb_burst best = {0};
	double all = lb_tally_sum(tally, life);

	lb_vector_for_each(point, &tally->points) {
		if (!train.end || (point->slot - train.end) * query->grid->step > LONGEST_PAUSE)
			train.first = point->slot;
		train.end = point->slot + 1;

		struct lb_range range = lb_grid_range(query->grid, train);
		double amount = lb_tally_sum(tally, train), width = train.end - train.first;
		double rest = life.end - life.first - width;

		if (amount > best.amount && lb_ranges_overlap(range, query->focus.range))
			best = (struct lb_burst){
				LB_BURST_FOUND, range, amount,
				(all - amount) * width / fmax(rest, 1),
				rest * query->grid->step > LONGEST_PAUSE
					? lb_surprise(amount, width, all - amount, rest)
					: 0};
	}
	return best.amount >= query->least_excess && best.amount >= MOST_OF_THEM * all &&
			       best.amount >= 2 * best.usual &&
			       best.surprise >= lb_surprise_needed(query->family)
		       ? best
		       : (struct lb_burst){0};
}

struct lb_error *lb_detect_network(struct lb_diagnosis *diagnosis)
{
	LB_CLEANUP(release_errors) struct all_errors errors = {0};

	for (size_t row = 0; row < diagnosis->evidence->timeline.streams[LB_STREAM_NETWORK].count;
	     row++)
		LB_TRY(count_row(&errors, diagnosis, row));
	lb_vector_for_each(each, &errors.all) {
		struct lb_burst_query query = {
			.grid = &diagnosis->grids[LB_STREAM_COUNTER],
			.focus = {diagnosis->focus.range, .even_start_up = true},
			.life = diagnosis->evidence->range,
			.quantum = 1,
			.least_excess = LEAST_ERRORS - 0.5,
			.family = errors.all.count,
			.rare = true,
		};

		LB_TRY(lb_tally_finish(&each->tally));

		struct lb_burst burst = find_train(&each->tally, &query);

		if (!burst.verdict)
			burst = lb_find_burst(&each->tally, &query);
		if (burst.verdict == LB_BURST_FOUND && each->wanted)
			LB_TRY(add_suspect(diagnosis, each, &burst));
	}
	return NULL;
}
