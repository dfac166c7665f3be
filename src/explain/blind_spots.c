/* Says what the recording could not have shown. */
#include "explain/detector.h"
#include "model/frequency.h"

#define MOST_LISTED 3
#define SHORTEST_RECORDING LB_SECOND
#define FEW_SAMPLES 20
#define SAMPLES_IN_A_BURST 8

/* An older census serves for a lost one. */
static void note_gaps(struct lb_diagnosis *diagnosis, struct lb_range range)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	uint32_t streams =
		(lb_streams_for(LB_USE_EXPLAIN) | LB_GAP_BIT) & ~LB_STREAM_BIT(LB_STREAM_MEMORY);
	size_t count = 0;

	for (size_t row = 0; row < evidence->timeline.streams[LB_STREAM_GAP].count; row++) {
		struct lb_event gap = lb_timeline_event(&evidence->timeline, LB_STREAM_GAP, row);
		lb_id stream = gap.at[LB_COL_LOST_STREAM], task = gap.at[LB_COL_TASK];
		lb_id container = lb_container_of_task(evidence, task);

		if (!lb_event_overlaps(&gap, range) ||
		    !lb_gap_affects(evidence->catalog, &gap, streams) ||
		    (task && !lb_evidence_wants_container(evidence, container)) ||
		    count++ >= MOST_LISTED)
			continue;
		lb_note(diagnosis->caveats, "A gap from %s to %s (%s) hides %s%sevents%s%s.",
			lb_format_time(evidence->meta, gap.at[LB_COL_TIME], 3).text,
			lb_format_time(evidence->meta, lb_event_end(&gap), 3).text,
			lb_say_string(diagnosis, gap.at[LB_COL_REASON]),
			lb_say_string(diagnosis, stream), stream ? " " : "",
			container ? " of " : "",
			container ? lb_say_container(diagnosis, container) : "");
	}
	if (count > MOST_LISTED)
		lb_note(diagnosis->caveats,
			"There are %zu more gaps then; lookback info lists them.",
			count - MOST_LISTED);
}

static void note_unsampled(struct lb_diagnosis *diagnosis)
{
	const char *unsampled = lb_meta_get(diagnosis->evidence->meta, LB_UNSAMPLED_PROPERTY);

	if (diagnosis->evidence->resolution.one_in)
		lb_note(diagnosis->caveats,
			"This time is thinned to %s. Sharp changes and unusual waits are whole, "
			"but a "
			"mild or frequent one may not show.",
			lb_describe_resolution(diagnosis->evidence->resolution).text);
	else if (diagnosis->evidence->rate_varies)
		lb_note(diagnosis->caveats,
			"The sampling rate varied from %s Hz; each sample counts for its own "
			"period.",
			lb_meta_get(diagnosis->evidence->meta, LB_FREQUENCIES_PROPERTY));
	if (unsampled)
		lb_note(diagnosis->caveats,
			"Short threads hid %s, so a burst of theirs may not show.", unsampled);
}

static void note_scarcity(struct lb_diagnosis *diagnosis)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	size_t samples = evidence->timeline.streams[LB_STREAM_CPU].count;
	double shortest = SAMPLES_IN_A_BURST * evidence->sample_time;

	if (lb_range_length(evidence->range) < SHORTEST_RECORDING)
		lb_note(diagnosis->caveats, "%s is too short to tell what is usual.",
			lb_format_duration(lb_range_length(evidence->range)).text);
	if (samples < FEW_SAMPLES)
		lb_note(diagnosis->caveats,
			"There are too few CPU samples (%zu) to compare functions.", samples);
	else if (shortest > 100 * LB_MILLISECOND && !evidence->resolution.one_in)
		lb_note(diagnosis->caveats,
			"At this frequency, a burst of less than %s has too few samples to show.",
			lb_say_time(shortest).text);
	if (!(evidence->meta->streams & LB_STREAM_BIT(LB_STREAM_WAIT)))
		lb_note(diagnosis->caveats,
			"Waits were not recorded, so a stall or a noisy neighbour cannot show.");
}

static void note_newcomers(struct lb_diagnosis *diagnosis, struct lb_range range)
{
	size_t count = 0;

	lb_vector_for_each(container, &diagnosis->containers) {
		struct lb_range life = lb_container_life(diagnosis->evidence, *container);

		if (life.since > diagnosis->evidence->range.since + LB_SECOND &&
		    lb_ranges_overlap(life, range) &&
		    lb_evidence_wants_container(diagnosis->evidence, *container) &&
		    count++ < MOST_LISTED)
			lb_note(diagnosis->caveats,
				"%s started at %s, so there is no earlier time to compare it with.",
				lb_say_container(diagnosis, *container),
				lb_format_time(diagnosis->evidence->meta, life.since, 2).text);
	}
}

void lb_add_caveats(struct lb_diagnosis *diagnosis, const struct lb_explanation *explanation)
{
	note_gaps(diagnosis, lb_range_widen(explanation->window, LB_SECOND, 0));
	note_unsampled(diagnosis);
	if (explanation->findings.count)
		return;
	note_scarcity(diagnosis);
	note_newcomers(diagnosis, explanation->window);
}
