/*
 * Says what the recording could not have shown. What lb_note_gaps() tells too has the type
 * LB_NOTE_SOURCE, so that whoever shows both can leave it out.
 */
#include "base/text.h"
#include "explain/detector.h"
#include "model/frequency.h"

#define MOST_LISTED 3
#define SHORTEST_RECORDING LB_SECOND
#define FEW_SAMPLES 20
#define SAMPLES_IN_A_BURST 8

/* Those of one stream and reason. */
struct gaps {
	lb_id stream, reason;
	lb_id container; /* if they are all of one */
	struct lb_range range;
	size_t count;
};

static bool loses_only_latency(const char *reason)
{
	return strcmp(reason, "not timed by the kernel") == 0 || lb_ends_with(reason, " to time");
}

static void note_alike(struct lb_diagnosis *diagnosis, const struct gaps *gaps)
{
	const struct lb_meta *meta = diagnosis->evidence->meta;
	const char *reason = lb_say_string(diagnosis, gaps->reason);
	bool one = gaps->count == 1;

	lb_note_as(diagnosis->caveats, LB_NOTE_SOURCE,
		   "%s %s from %s to %s (%s) %s %s%s%sevents%s%s.",
		   one ? "A" : lb_say_count(gaps->count).text, one ? "gap" : "gaps",
		   lb_format_time(meta, gaps->range.since, 3).text,
		   lb_format_time(meta, gaps->range.until, 3).text, reason, one ? "hides" : "hide",
		   loses_only_latency(reason) ? "only the latency of some " : "",
		   lb_say_string(diagnosis, gaps->stream), gaps->stream ? " " : "",
		   gaps->container ? " of " : "",
		   gaps->container ? lb_say_container(diagnosis, gaps->container) : "");
}

/* An older census serves for a lost one. */
static void note_gaps(struct lb_diagnosis *diagnosis, struct lb_range range)
{
	const struct lb_evidence *evidence = diagnosis->evidence;
	uint32_t streams =
		(lb_streams_for(LB_USE_EXPLAIN) | LB_GAP_BIT) & ~LB_STREAM_BIT(LB_STREAM_MEMORY);
	struct gaps kinds[MOST_LISTED];
	size_t count = 0, others = 0;

	for (size_t row = 0; row < evidence->timeline.streams[LB_STREAM_GAP].count; row++) {
		struct lb_event gap = lb_timeline_event(&evidence->timeline, LB_STREAM_GAP, row);
		struct gaps one = {gap.at[LB_COL_LOST_STREAM], gap.at[LB_COL_REASON],
				   lb_container_of_task(evidence, gap.at[LB_COL_TASK]),
				   lb_event_range(&gap)};
		struct gaps *kind = kinds;

		if (!lb_event_overlaps(&gap, range) ||
		    !lb_gap_affects(evidence->catalog, &gap, streams) ||
		    (gap.at[LB_COL_TASK] && !lb_evidence_wants_container(evidence, one.container)))
			continue;
		while (kind < kinds + count &&
		       (kind->stream != one.stream || kind->reason != one.reason))
			kind++;
		if (kind == kinds + MOST_LISTED) {
			others++;
			continue;
		}
		if (kind == kinds + count)
			kinds[count++] = one;
		kind->count++;
		kind->range = lb_range_join(kind->range, one.range);
		if (kind->container != one.container)
			kind->container = 0;
	}
	for (size_t i = 0; i < count; i++)
		note_alike(diagnosis, &kinds[i]);
	if (others)
		lb_note_as(diagnosis->caveats, LB_NOTE_SOURCE,
			   "lookback info lists %zu more %s of that time.", others,
			   others == 1 ? "gap" : "gaps");
}

static void note_unsampled(struct lb_diagnosis *diagnosis)
{
	const char *unsampled = lb_meta_get(diagnosis->evidence->meta, LB_UNSAMPLED_PROPERTY);

	if (diagnosis->evidence->resolution.one_in)
		lb_note_as(diagnosis->caveats, LB_NOTE_SOURCE,
			   "This time is thinned to %s. Sharp changes and unusual waits are whole, "
			   "but a "
			   "mild or frequent one may not show.",
			   lb_describe_resolution(diagnosis->evidence->resolution).text);
	else if (diagnosis->evidence->rate_varies)
		lb_note_as(diagnosis->caveats, LB_NOTE_SOURCE,
			   "The sampling rate varied from %s Hz; each sample counts for its own "
			   "period.",
			   lb_meta_get(diagnosis->evidence->meta, LB_FREQUENCIES_PROPERTY));
	if (unsampled)
		lb_note_as(diagnosis->caveats, LB_NOTE_SOURCE,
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
