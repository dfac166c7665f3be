#include "explain/explain.h"

#include "explain/detector.h"
#include "read/caveats.h"

#define AROUND_A_TIME (500 * LB_MILLISECOND)
#define BEFORE_A_TRIGGER (2 * LB_SECOND) /* counters are read once a second */

static const struct {
	lb_detector *detect;
	uint32_t streams; /* by which --stream asks for it */
} detectors[] = {
	{lb_detect_deaths, LB_STREAM_BIT(LB_STREAM_EVENT)},
	{lb_detect_throttling, LB_STREAM_BIT(LB_STREAM_WAIT) | LB_STREAM_BIT(LB_STREAM_COUNTER)},
	{lb_detect_contention, LB_STREAM_BIT(LB_STREAM_WAIT) | LB_STREAM_BIT(LB_STREAM_COUNTER)},
	{lb_detect_faults, LB_STREAM_BIT(LB_STREAM_FAULT)},
	{lb_detect_cpu, LB_STREAM_BIT(LB_STREAM_CPU)},
	{lb_detect_rdma, LB_STREAM_BIT(LB_STREAM_COUNTER)},
	{lb_detect_waits, LB_STREAM_BIT(LB_STREAM_WAIT)},
	{lb_detect_wait_runs, LB_STREAM_BIT(LB_STREAM_WAIT)},
	{lb_detect_spans, LB_STREAM_BIT(LB_STREAM_MARK)},
};

static void release_diagnosis(struct lb_diagnosis *diagnosis)
{
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		lb_grid_release(&diagnosis->grids[stream]);
	lb_vector_for_each(suspect, &diagnosis->suspects)
		lb_suspect_release(suspect);
	lb_vector_release(&diagnosis->suspects);
	lb_vector_release(&diagnosis->containers);
}

static struct lb_error *prepare(struct lb_diagnosis *diagnosis)
{
	static const enum lb_stream tallied[] = {LB_STREAM_CPU, LB_STREAM_WAIT, LB_STREAM_FAULT,
						 LB_STREAM_COUNTER};

	for (size_t i = 0; i < LB_COUNT(tallied); i++)
		LB_TRY(lb_grid_init(&diagnosis->grids[tallied[i]], diagnosis->evidence,
				    tallied[i]));
	if (!lb_vector_push(&diagnosis->containers, 0))
		return lb_error_no_memory();
	lb_vector_for_each(lifetime, &lb_input_containers(diagnosis->evidence->input)->lifetimes)
		if (!lb_vector_push(&diagnosis->containers, lifetime->container))
			return lb_error_no_memory();
	return NULL;
}

static struct lb_error *diagnose(struct lb_evidence *evidence, struct lb_focus focus,
				 struct lb_explanation *explanation)
{
	LB_CLEANUP(release_diagnosis)
	struct lb_diagnosis diagnosis = {evidence, focus, .caveats = &explanation->caveats};
	uint32_t streams = lb_filter_streams(lb_input_filter(evidence->input), LB_ALL_STREAMS);

	LB_TRY(prepare(&diagnosis));
	for (size_t i = 0; i < LB_COUNT(detectors); i++)
		if (detectors[i].streams & streams)
			LB_TRY(detectors[i].detect(&diagnosis));
	LB_TRY(lb_rank_suspects(&diagnosis, explanation));
	explanation->window = explanation->findings.count
				      ? explanation->findings.items[0].range
				      : lb_range_common(focus.range, evidence->range);
	/* A finding about the whole host passes any filter of tasks. */
	explanation->matched = explanation->findings.count &&
			       !lb_filter_is_about_tasks(lb_input_filter(evidence->input));
	if (!explanation->matched)
		LB_TRY(lb_find_match(evidence->input, streams, &explanation->matched));
	lb_add_caveats(&diagnosis, explanation);
	return NULL;
}

static struct lb_focus focus_on_trigger(const struct lb_trigger_info *trigger)
{
	struct lb_range moment = {trigger->time, trigger->time};
	bool about_load = !strcmp(trigger->kind, "spike") || !strcmp(trigger->kind, "throttling");

	return (struct lb_focus){lb_range_widen(moment, BEFORE_A_TRIGGER, AROUND_A_TIME),
				 about_load};
}

struct lb_error *lb_explain(struct lb_input *input, struct lb_range at,
			    struct lb_explanation *explanation)
{
	LB_CLEANUP(lb_evidence_release) struct lb_evidence evidence = {0};
	const struct lb_trigger_info *trigger = &lb_input_meta(input)->trigger;

	LB_TRY(lb_evidence_load(&evidence, input));
	if (at.since <= at.until) {
		struct lb_range around = lb_range_widen(
			at, AROUND_A_TIME, lb_sub_or_zero(AROUND_A_TIME, lb_range_length(at)));

		return diagnose(&evidence, (struct lb_focus){around, true}, explanation);
	}
	if (!trigger->kind || trigger->time < evidence.range.since ||
	    trigger->time > evidence.range.until)
		return diagnose(&evidence, (struct lb_focus){LB_ALL_TIME}, explanation);
	LB_TRY(diagnose(&evidence, focus_on_trigger(trigger), explanation));
	if (explanation->findings.count)
		return NULL;
	LB_TRY(diagnose(&evidence, (struct lb_focus){LB_ALL_TIME}, explanation));
	if (explanation->findings.count)
		lb_note(&explanation->caveats,
			"Nothing stands out at the trigger, so the whole recording was searched.");
	return NULL;
}

void lb_explanation_release(struct lb_explanation *explanation)
{
	lb_vector_for_each(finding, &explanation->findings) {
		free(finding->summary);
		free(finding->detail);
		free(finding->command);
	}
	lb_vector_release(&explanation->findings);
	lb_notes_release(&explanation->caveats);
}
