/* The half of caveats.h that is about what was not recorded. */
#include "read/caveats.h"

#include "base/collections/buffer.h"
#include "model/frequency.h"
#include "model/resolution.h"

#define MOST_LOSSES 8

/* The files that have some trouble. */
struct files {
	const char *first;
	const char *last;
	size_t count;
};

/* The gaps of one stream and reason. */
struct loss {
	lb_id stream;
	lb_id reason;
	uint64_t gaps;
	uint64_t events; /* in those that were counted */
	bool uncounted;
	struct lb_range range;
	struct files files;
};

struct losses {
	struct lb_sink sink;
	uint32_t streams;
	const struct lb_catalog *catalog;
	struct lb_input *input;

	struct loss kinds[MOST_LOSSES];
	size_t count;
	uint64_t other_gaps;
	struct files others;
	lb_id unsampled; /* what the first of these files says */
	struct files with_unsampled;
	struct lb_frequencies rates; /* among these files */
	struct files with_rates;
};

static void count_file(struct files *files, const struct lb_input *input)
{
	const char *name = lb_input_name(input);

	files->count += name != files->last;
	files->first = files->first ?: name;
	files->last = name;
}

static const char *name_files(struct lb_buffer *text, const struct files *files)
{
	lb_buffer_clear(text);
	lb_buffer_printf(text, "%s", files->first);
	if (files->count > 1)
		lb_buffer_printf(text, " and %s more file%s",
				 lb_format_count(files->count - 1).text,
				 files->count == 2 ? "" : "s");
	return lb_buffer_text(text);
}

static struct lb_error *add_gap(struct lb_sink *sink, const struct lb_event *gap)
{
	struct losses *losses = LB_CONTAINER_OF(sink, struct losses, sink);
	struct loss *loss = losses->kinds, *end = loss + losses->count;
	lb_id stream = gap->at[LB_COL_LOST_STREAM], reason = gap->at[LB_COL_REASON];

	if (!lb_gap_affects(losses->catalog, gap, losses->streams))
		return NULL;
	while (loss < end && (loss->stream != stream || loss->reason != reason))
		loss++;
	if (loss == losses->kinds + MOST_LOSSES) {
		losses->other_gaps++;
		count_file(&losses->others, losses->input);
		return NULL;
	}
	if (loss == end)
		losses->kinds[losses->count++] = (struct loss){stream, reason, .range = LB_NO_TIME};
	loss->gaps++;
	if (gap->at[LB_COL_LOST_COUNT] == LB_ABSENT)
		loss->uncounted = true;
	else
		loss->events += gap->at[LB_COL_LOST_COUNT];
	loss->range.since = LB_MIN(loss->range.since, gap->at[LB_COL_TIME]);
	loss->range.until = LB_MAX(loss->range.until, lb_event_end(gap));
	count_file(&loss->files, losses->input);
	return NULL;
}

static void add_sampling(struct losses *losses, struct lb_input *input)
{
	const char *unsampled = lb_meta_get(lb_input_meta(input), LB_UNSAMPLED_PROPERTY);
	struct lb_frequencies rates;

	if (unsampled) {
		count_file(&losses->with_unsampled, input);
		if (!losses->unsampled)
			losses->unsampled = lb_add_string(lb_input_catalog(input), unsampled);
	}
	if (lb_frequency_varies(lb_input_meta(input), &rates) &&
	    !lb_meta_get(lb_input_meta(input), LB_THINNED_PROPERTY)) {
		count_file(&losses->with_rates, input);
		losses->rates.lowest = LB_MIN(losses->rates.lowest ?: rates.lowest, rates.lowest);
		losses->rates.highest = LB_MAX(losses->rates.highest, rates.highest);
	}
}

static struct lb_error *add_input(void *context, struct lb_input *input)
{
	struct losses *losses = context;

	/* Without its span, a sample that was kept is not selected. */
	if (lb_filter_needs_spans(lb_input_filter(input)))
		losses->streams |= LB_STREAM_BIT(LB_STREAM_MARK);
	if (losses->streams & LB_STREAM_BIT(LB_STREAM_CPU))
		add_sampling(losses, input);
	return lb_input_scan(input, LB_GAP_BIT, &losses->sink);
}

static void note_loss(const struct losses *losses, const struct loss *loss,
		      const struct lb_meta *meta, struct lb_notes *notes)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer who = {0}, what = {0};
	bool several = lb_members_are_several(lb_input_members(losses->input));
	typeof(lb_format_time) *format = several ? lb_format_date : lb_format_time;

	if (loss->events)
		lb_buffer_printf(&what, "%s%s ", loss->uncounted ? "at least " : "",
				 lb_format_count(loss->events).text);
	if (loss->stream)
		lb_buffer_printf(&what, "%s ", lb_get_string(losses->catalog, loss->stream));
	lb_buffer_printf(&what, "event%s in %s gap%s", loss->events == 1 ? "" : "s",
			 loss->gaps == 1 ? "a" : lb_format_count(loss->gaps).text,
			 loss->gaps == 1 ? "" : "s");
	lb_buffer_printf(&what, " from %s to %s", format(meta, loss->range.since, 3).text,
			 format(meta, loss->range.until, 3).text);
	lb_note(notes, "%s lost %s: %s", name_files(&who, &loss->files), lb_buffer_text(&what),
		lb_get_string(losses->catalog, loss->reason));
}

static void note_losses(const struct losses *losses, const struct lb_meta *meta,
			struct lb_notes *notes)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer who = {0};
	bool several = losses->others.count > 1;

	for (size_t i = 0; i < losses->count; i++)
		note_loss(losses, &losses->kinds[i], meta, notes);
	if (losses->other_gaps)
		lb_note(notes, "%s %s %s more gaps; lookback %s lists them",
			name_files(&who, &losses->others), several ? "have" : "has",
			lb_format_count(losses->other_gaps).text,
			several ? "report --stream gap" : "info");
	if (losses->with_rates.count)
		lb_note(notes,
			"in %s, the sampling rate varied from %s to %s Hz; shares go by each "
			"sample's period, and not by the number of samples",
			name_files(&who, &losses->with_rates),
			lb_format_count(losses->rates.lowest).text,
			lb_format_count(losses->rates.highest).text);
	if (losses->unsampled)
		lb_note(notes,
			"in %s, short threads hid %s; raise --frequency, or record their cgroup",
			name_files(&who, &losses->with_unsampled),
			lb_get_string(losses->catalog, losses->unsampled));
}

static void note_resolution(const struct lb_input *input, struct lb_notes *notes)
{
	const struct lb_meta *meta = lb_input_meta(input);
	struct lb_resolution resolution;

	if (lb_resolution_within(meta, lb_input_range(input), &resolution))
		lb_note(notes,
			"from %s to %s, %s is thinned to %s; sums are estimates, and each event's "
			"weight says what it stands for",
			lb_format_date(meta, resolution.range.since, 0).text,
			lb_format_date(meta, resolution.range.until, 0).text, lb_input_name(input),
			lb_describe_resolution(resolution).text);
}

struct lb_error *lb_note_gaps(struct lb_input *input, uint32_t streams, struct lb_notes *notes)
{
	struct losses losses = {{add_gap}, streams, lb_input_catalog(input), input};

	LB_TRY(lb_input_walk(input, (struct lb_visitor){add_input, &losses}));
	note_losses(&losses, lb_input_meta(input), notes);
	note_resolution(input, notes);
	return NULL;
}
