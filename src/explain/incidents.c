/*
 * Gathers suspects into incidents, and chooses those worth telling.
 *
 * An incident is ranked by the time that work lost in it. What a change cost counts too, but for
 * little where callers are recorded and would have shown any harm. The longer the time searched,
 * the more small things it holds, so the bar rises with it.
 */
#include <math.h>

#include "explain/incident.h"

#define TRIGGER_WEIGHT 100
#define HARMLESS_WEIGHT 0.25
#define ROUTINE_WEIGHT 0.3
#define BAR_SHARE (1.0 / 200) /* of the time searched */
#define NO_BAR_WITHIN (5 * LB_SECOND)
#define HIGHEST_BAR (3.0 * LB_SECOND)
#define SMALL_PART 0.25
#define BEFOREHAND (500 * LB_MILLISECOND)
#define AFTERMATH (3 * LB_SECOND)

typedef LB_VECTOR(struct lb_incident) incidents;

/* On a busy host something stands out at any moment, but the question is about this. */
static bool is_about_trigger(const struct lb_diagnosis *diagnosis, const struct lb_suspect *suspect)
{
	const struct lb_trigger_info *trigger = &diagnosis->evidence->meta->trigger;
	lb_id name = lb_get_container(diagnosis->evidence->catalog, suspect->affected)->name;

	if (!trigger->kind || !lb_range_holds(diagnosis->focus.range, trigger->time) ||
	    lb_range_length(diagnosis->searched) > LB_PRESENT)
		return false;
	return trigger->container ? strcmp(trigger->container, lb_say_string(diagnosis, name)) == 0
				  : strcmp(trigger->kind, lb_finding_kind_name(suspect->kind)) == 0;
}

static double weight_of_cost(const struct lb_diagnosis *diagnosis, const struct lb_suspect *suspect)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	bool is_over = suspect->range.until + LB_PRESENT < diagnosis->searched.until;

	if (suspect->death || !evidence->answering.count)
		return 1;
	return is_over ? HARMLESS_WEIGHT * HARMLESS_WEIGHT : HARMLESS_WEIGHT;
}

/* Those further up a chain waited for the same time, so harm is not added up. */
static struct lb_incident measure(const struct lb_diagnosis *diagnosis, struct lb_suspect *cause)
{
	struct lb_incident incident = {cause, cause->range, .routine = cause->routine};
	bool asked_for = false;

	lb_vector_for_each(member, &diagnosis->suspects) {
		if (!lb_follows_from(member, cause))
			continue;
		if (cause->trace.wait && member->trace.wait)
			incident.range = lb_range_join(incident.range, member->range);
		incident.harm = fmax(incident.harm, member->harm);
		incident.cost =
			fmax(incident.cost, member->cost * weight_of_cost(diagnosis, member));
		asked_for |= is_about_trigger(diagnosis, member);
	}
	incident.score =
		(incident.harm + incident.cost) * (asked_for ? TRIGGER_WEIGHT : 1) *
		(incident.routine && diagnosis->evidence->serving.count ? ROUTINE_WEIGHT : 1);
	return incident;
}

static bool involves(const struct lb_diagnosis *diagnosis, const struct lb_incident *incident,
		     lb_id container)
{
	lb_vector_for_each(member, &diagnosis->suspects) {
		bool found = member->affected == container ||
			     (member->container == container && !member->outside);

		for (size_t i = 0; i < member->trace.chain.count; i++)
			found |= member->trace.chain.containers[i] == container;
		if (found && !member->is_aside && lb_follows_from(member, incident->cause))
			return true;
	}
	return false;
}

static bool is_repeat(const struct lb_suspect *a, const struct lb_suspect *b)
{
	if (a->kind != b->kind || a->container != b->container || a->outside != b->outside ||
	    !a->trace.wait != !b->trace.wait)
		return false;
	if (a->trace.wait)
		return a->trace.root == b->trace.root &&
		       (a->trace.root == LB_ROOT_UNSEEN ||
			a->trace.wait->place == b->trace.wait->place);
	return a->function == b->function && a->kind != LB_FINDING_RDMA &&
	       a->kind != LB_FINDING_SPAN && a->errors == b->errors;
}

/* Trouble shakes all that it touches: queues fill, threads start, and then all catch up at once. */
static bool is_side_effect(const struct lb_diagnosis *diagnosis, const struct lb_incident *large,
			   const struct lb_incident *small)
{
	const struct lb_suspect *cause = small->cause;
	struct lb_range reach = lb_range_widen(large->range, BEFOREHAND, AFTERMATH);
	bool is_vague =
		cause->outside ||
		(cause->trace.wait &&
		 (cause->trace.root == LB_ROOT_UNSEEN || cause->trace.root == LB_ROOT_QUEUED ||
		  cause->trace.root == LB_ROOT_HELD || cause->trace.root == LB_ROOT_RUNNING));
	double size = large->cause->death ? large->harm + LB_SECOND / SMALL_PART : large->score;

	if (cause->death ||
	    lb_range_overlap(reach, small->range) * 3 < lb_range_length(small->range) * 2)
		return false;
	if (cause->new_code && cause->cost >= LB_SECOND &&
	    cause->range.since > large->range.since + AFTERMATH &&
	    cause->range.until < large->range.until)
		return false;
	if (is_vague)
		return involves(diagnosis, large, cause->affected) ||
		       involves(diagnosis, large, cause->container);
	return small->score < SMALL_PART * size &&
	       (involves(diagnosis, large, cause->container) ||
		small->score < SMALL_PART * SMALL_PART * large->harm);
}

static bool join(const struct lb_diagnosis *diagnosis, struct lb_incident *large,
		 const struct lb_incident *small)
{
	if (is_repeat(large->cause, small->cause)) {
		large->repeats += !lb_ranges_overlap(large->cause->range, small->range);
		large->range = lb_range_join(large->range, small->range);
		large->score += large->cause->death ? 0 : small->score;
	} else if (!is_side_effect(diagnosis, large, small)) {
		return false;
	}
	lb_vector_for_each(member, &diagnosis->suspects)
		member->is_aside |= lb_follows_from(member, small->cause);
	small->cause->cause = large->cause;
	return true;
}

static int worst_first(const void *left, const void *right)
{
	const struct lb_incident *a = left, *b = right;

	return LB_COMPARE(b->score, a->score) ?: LB_COMPARE(a->cause, b->cause);
}

static double bar_for(const struct lb_diagnosis *diagnosis, const struct lb_incident *incident)
{
	uint64_t length = lb_range_length(diagnosis->searched);

	if (diagnosis->focus.even_start_up)
		return 0;
	if (incident->range.until + LB_PRESENT >= diagnosis->searched.until)
		length = fmin(length, sqrt((double)length * LB_PRESENT));
	return fmin(BAR_SHARE * lb_sub_or_zero(length, NO_BAR_WITHIN), HIGHEST_BAR);
}

struct lb_error *lb_report_incidents(struct lb_diagnosis *diagnosis,
				     struct lb_explanation *explanation)
{
	LB_CLEANUP(lb_vector_release) incidents all = {0}, kept = {0};
	size_t told = 0;

	lb_vector_for_each(suspect, &diagnosis->suspects)
		if (!suspect->cause && !lb_vector_push(&all, measure(diagnosis, suspect)))
			return lb_error_no_memory();
	lb_vector_sort(&all, worst_first);
	lb_vector_for_each(small, &all) {
		bool joined = false;

		lb_vector_for_each(large, &kept)
			joined = joined || join(diagnosis, large, small);
		if (joined)
			continue;
		if (small->score <= bar_for(diagnosis, small))
			explanation->left_out += small->harm > 0;
		else if (!lb_vector_push(&kept, *small))
			return lb_error_no_memory();
	}
	lb_vector_sort(&kept, worst_first);
	lb_vector_for_each(incident, &kept)
		if (told++ < LB_MOST_FINDINGS)
			LB_TRY(lb_tell_incident(diagnosis, incident, explanation));
	return NULL;
}
