#include "explain/explain.h"

#include <stdio.h>

#include "explain/detector.h"
#include "explain/leads.h"
#include "explain/survey.h"
#include "read/caveats.h"
#include "read/window.h"

#define AROUND_A_TIME (500 * LB_MILLISECOND)
#define BEFORE_A_TRIGGER (2 * LB_SECOND) /* counters are read once a second */
#define BEFORE_A_LEAD LB_MINUTE
#define FEW_MOMENTS 2

static const struct {
	lb_detector *detect;
	uint32_t streams; /* by which --stream asks for it */
} detectors[] = {
	{lb_detect_throttling, LB_STREAM_BIT(LB_STREAM_WAIT) | LB_STREAM_BIT(LB_STREAM_COUNTER)},
	{lb_detect_contention, LB_STREAM_BIT(LB_STREAM_WAIT) | LB_STREAM_BIT(LB_STREAM_COUNTER)},
	{lb_detect_faults, LB_STREAM_BIT(LB_STREAM_FAULT)},
	{lb_detect_cpu, LB_STREAM_BIT(LB_STREAM_CPU)},
	{lb_detect_rdma, LB_STREAM_BIT(LB_STREAM_COUNTER)},
	{lb_detect_memory, LB_STREAM_BIT(LB_STREAM_MEMORY) | LB_STREAM_BIT(LB_STREAM_COUNTER)},
	{lb_detect_disks, LB_STREAM_BIT(LB_STREAM_DISK)},
	{lb_detect_network, LB_STREAM_BIT(LB_STREAM_NETWORK)},
	{lb_detect_processes, LB_STREAM_BIT(LB_STREAM_PROCESS)},
	{lb_detect_deaths, LB_STREAM_BIT(LB_STREAM_EVENT)},
	{lb_detect_holdups, LB_STREAM_BIT(LB_STREAM_WAIT)},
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
	lb_vector_for_each(service, &diagnosis->evidence->services.all)
		if (lb_ranges_overlap(service->seen, diagnosis->evidence->range) &&
		    !lb_vector_push(&diagnosis->containers, service->members.items->container))
			return lb_error_no_memory();
	return NULL;
}

static struct lb_error *diagnose(struct lb_evidence *evidence, struct lb_focus focus,
				 struct lb_range searched, struct lb_explanation *explanation)
{
	LB_CLEANUP(release_diagnosis)
	struct lb_diagnosis diagnosis = {evidence, focus, searched,
					 .caveats = &explanation->caveats};
	uint32_t streams = lb_filter_streams(lb_input_filter(evidence->input), LB_ALL_STREAMS);
	size_t first = explanation->findings.count;

	LB_TRY(prepare(&diagnosis));
	for (size_t i = 0; i < LB_COUNT(detectors); i++)
		if (detectors[i].streams & streams)
			LB_TRY(detectors[i].detect(&diagnosis));
	lb_find_causes(&diagnosis);
	LB_TRY(lb_report_incidents(&diagnosis, explanation));
	explanation->window = explanation->findings.count > first
				      ? explanation->findings.items[first].range
				      : lb_range_common(focus.range, evidence->range);
	/* An earlier part of a long record that shows nothing needs no excuses. */
	if (evidence->range.until >= searched.until ||
	    lb_range_length(searched) <= lb_range_length(evidence->range) ||
	    explanation->findings.count > first)
		lb_add_caveats(&diagnosis, explanation);
	return NULL;
}

static struct lb_error *diagnose_part(struct lb_input *input, struct lb_range part,
				      struct lb_focus focus, struct lb_range searched,
				      struct lb_explanation *explanation)
{
	LB_CLEANUP(lb_evidence_release) struct lb_evidence evidence = {0};

	LB_TRY(lb_evidence_load(&evidence, input, lb_range_common(part, lb_input_range(input))));
	return diagnose(&evidence, focus, searched, explanation);
}

static void release_finding(struct lb_finding *finding)
{
	free(finding->summary);
	free(finding->detail);
	free(finding->command);
}

static bool is_worse(const struct lb_finding *a, const struct lb_finding *b, uint64_t now)
{
	bool a_lasts = a->range.until + LB_PRESENT >= now,
	     b_lasts = b->range.until + LB_PRESENT >= now;

	return a_lasts != b_lasts ? a_lasts : a->score > b->score;
}

/* Parts overlap, so an incident may have been found twice; or it may have come twice. */
static bool is_known(struct lb_finding *kept, size_t count, const struct lb_finding *finding,
		     const struct lb_meta *meta, bool *failed)
{
	for (struct lb_finding *each = kept; each < kept + count; each++) {
		char *detail;

		if (each->kind != finding->kind || each->container != finding->container ||
		    each->function != finding->function)
			continue;
		if (lb_ranges_overlap(each->range, finding->range))
			return true;
		if (asprintf(&detail, "%s%sIt also happened at %s.", each->detail,
			     *each->detail ? "\n" : "",
			     lb_format_time(meta, finding->range.since, 0).text) < 0)
			return *failed = true;
		free(each->detail);
		each->detail = detail;
		return true;
	}
	return false;
}

/* What is wrong now, and then the worst. */
static struct lb_error *put_present_first(struct lb_explanation *explanation,
					  struct lb_input *input)
{
	struct lb_finding *all = explanation->findings.items;
	size_t kept = 0;
	bool failed = false;

	for (size_t i = 0; i < explanation->findings.count; i++) {
		for (size_t j = i + 1; j < explanation->findings.count; j++)
			if (is_worse(&all[j], &all[i], lb_input_range(input).until)) {
				struct lb_finding worse = all[j];

				all[j] = all[i];
				all[i] = worse;
			}
		if (is_known(all, kept, &all[i], lb_input_meta(input), &failed) ||
		    kept == LB_MOST_FINDINGS)
			release_finding(&all[i]);
		else
			all[kept++] = all[i];
	}
	explanation->findings.count = kept;
	return failed ? lb_error_no_memory() : NULL;
}

static struct lb_error *search_surveyed(struct lb_input *input, struct lb_range range,
					bool *has_waits, struct lb_explanation *explanation)
{
	struct lb_survey survey;

	LB_TRY(lb_survey(input, range, &survey));
	*has_waits &= survey.has_waits;
	for (size_t i = 0; i < survey.count; i++)
		LB_TRY(diagnose_part(input, survey.parts[i].read,
				     (struct lb_focus){survey.parts[i].focus},
				     lb_input_range(input), explanation));
	return NULL;
}

/* Each must stand out among the minutes around it, and not in all the time. */
static struct lb_error *follow_leads(struct lb_input *input, const struct lb_leads *leads,
				     struct lb_explanation *explanation)
{
	for (const struct lb_lead *lead = leads->all; lead < leads->all + leads->count; lead++)
		LB_TRY(diagnose_part(
			input, lb_range_widen(lead->range, BEFORE_A_LEAD, BEFORE_A_LEAD / 4),
			(struct lb_focus){lead->range},
			lb_range_widen(lead->range, BEFORE_A_LEAD, BEFORE_A_LEAD), explanation));
	return NULL;
}

/* The last hour is surveyed by itself, so that a day has the findings that its last hour has. */
static struct lb_error *search_long_record(struct lb_input *input, const struct lb_leads *leads,
					   struct lb_explanation *explanation)
{
	struct lb_range all = lb_input_range(input), recent = all;
	bool has_waits = true;

	if (lb_range_length(all) > 2 * LB_HOUR)
		recent.since = all.until - LB_HOUR;
	LB_TRY(search_surveyed(input, recent, &has_waits, explanation));
	if (recent.since > all.since)
		LB_TRY(search_surveyed(input, (struct lb_range){all.since, recent.since},
				       &has_waits, explanation));
	LB_TRY(follow_leads(input, leads, explanation));
	lb_note(&explanation->caveats,
		"Of these %s, only the latest minutes and the worst moments were looked into%s. "
		"--at TIME looks at any other.",
		lb_format_duration(lb_range_length(all)).text,
		has_waits ? "" : ", as counters showed them");
	return NULL;
}

static struct lb_error *search_everywhere(struct lb_input *input, const struct lb_leads *leads,
					  struct lb_explanation *explanation)
{
	struct lb_range all = lb_input_range(input);
	bool is_long = lb_needs_survey(input);

	LB_TRY(is_long ? search_long_record(input, leads, explanation)
		       : diagnose_part(input, all, (struct lb_focus){LB_ALL_TIME}, all,
				       explanation));
	if (is_long || lb_members_are_archive(lb_input_members(input)))
		LB_TRY(put_present_first(explanation, input));
	explanation->window =
		explanation->findings.count ? explanation->findings.items->range : all;
	if (explanation->left_out && !explanation->findings.count && !is_long)
		lb_note(&explanation->caveats,
			"Delays too small to matter in %s were left out; --at TIME shows them.",
			lb_format_duration(lb_range_length(all)).text);
	return NULL;
}

static struct lb_error *search_at_trigger(struct lb_input *input, const struct lb_leads *leads,
					  struct lb_explanation *explanation)
{
	const struct lb_trigger_info *trigger = &lb_input_meta(input)->trigger;
	struct lb_range moment = {trigger->time, trigger->time};
	struct lb_focus focus = {lb_range_widen(moment, BEFORE_A_TRIGGER, AROUND_A_TIME),
				 !strcmp(trigger->kind, "spike") ||
					 !strcmp(trigger->kind, "throttling")};

	LB_TRY(diagnose_part(input, lb_window_around(input, moment), focus, focus.range,
			     explanation));
	if (explanation->findings.count)
		return NULL;
	LB_TRY(search_everywhere(input, leads, explanation));
	if (explanation->findings.count)
		lb_note(&explanation->caveats,
			"Nothing stands out at the trigger, so the whole recording was searched.");
	return NULL;
}

struct lb_error *lb_explain_with_leads(struct lb_input *input, struct lb_range at,
				       const struct lb_leads *leads,
				       struct lb_explanation *explanation)
{
	const struct lb_trigger_info *trigger = &lb_input_meta(input)->trigger;
	const struct lb_filter *filter = lb_input_filter(input);

	if (at.since <= at.until) {
		struct lb_range around = lb_range_widen(
			at, AROUND_A_TIME, lb_sub_or_zero(AROUND_A_TIME, lb_range_length(at)));

		LB_TRY(diagnose_part(input, lb_window_around(input, at),
				     (struct lb_focus){around, true}, around, explanation));
	} else if (trigger->kind && lb_range_holds(lb_input_range(input), trigger->time)) {
		LB_TRY(search_at_trigger(input, leads, explanation));
	} else {
		LB_TRY(search_everywhere(input, leads, explanation));
	}
	/* A finding about the whole host passes any filter of tasks. */
	explanation->matched = explanation->findings.count && !lb_filter_is_about_tasks(filter);
	return explanation->matched
		       ? NULL
		       : lb_find_match(input, lb_filter_streams(filter, LB_ALL_STREAMS),
				       &explanation->matched);
}

struct lb_error *lb_explain(struct lb_input *input, struct lb_range at,
			    struct lb_explanation *explanation)
{
	struct lb_leads leads = {0};

	if (at.since > at.until && lb_needs_survey(input))
		LB_TRY(lb_find_leads(input, &leads));
	return lb_explain_with_leads(input, at, &leads, explanation);
}

/* Most of `length` lies before the moment, as its baseline. */
static struct lb_error *diagnose_moment(struct lb_input *input, struct lb_range moment,
					uint64_t length, struct lb_explanation *explanation)
{
	moment.until = LB_MIN(moment.until, moment.since + length / 4);

	struct lb_range part = lb_range_widen(moment, length / 2, length / 4);

	return diagnose_part(input, part, (struct lb_focus){moment}, part, explanation);
}

struct lb_error *lb_explain_within(struct lb_input *input, uint64_t most_events,
				   struct lb_explanation *explanation)
{
	const struct lb_trigger_info *trigger = &lb_input_meta(input)->trigger;
	struct lb_range all = lb_input_range(input), moment = {trigger->time, trigger->time};
	uint64_t events = lb_input_count_events(input, all);
	struct lb_leads leads = {0};
	struct lb_survey survey;

	if (events <= most_events && !lb_needs_survey(input))
		return lb_explain(input, LB_NO_TIME, explanation);

	/* The detectors' work grows faster than the time that they search. */
	uint64_t length = LB_MIN((double)lb_range_length(all) * most_events / (events + 1),
				 (double)BEFORE_A_LEAD);

	if (trigger->kind && lb_range_holds(all, trigger->time))
		LB_TRY(diagnose_moment(input,
				       lb_range_widen(moment, BEFORE_A_TRIGGER, AROUND_A_TIME),
				       length, explanation));
	LB_TRY(lb_add_leads_of_file(input, &leads));
	for (size_t i = 0; i < LB_MIN(leads.count, FEW_MOMENTS); i++)
		LB_TRY(diagnose_moment(input, leads.all[i].range, length, explanation));
	LB_TRY(lb_survey_worst(input, length, &survey));
	for (size_t i = 0; i < LB_MIN(survey.count, FEW_MOMENTS); i++)
		LB_TRY(diagnose_part(input, survey.parts[i].read,
				     (struct lb_focus){survey.parts[i].focus}, all, explanation));
	return put_present_first(explanation, input);
}

void lb_explanation_release(struct lb_explanation *explanation)
{
	lb_vector_for_each(finding, &explanation->findings)
		release_finding(finding);
	lb_vector_release(&explanation->findings);
	lb_notes_release(&explanation->caveats);
}
