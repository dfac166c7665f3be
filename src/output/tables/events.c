/*
 * Turns a recording's events into rows, leaving out the time that is claimed.
 *
 * A wait can outlast any file, and those that have it do not wait for each other. So what lasts is
 * shared out: each file, and each day, has a row that weighs its own part of the time. The first of
 * them to be written has the count, and the others are `continued`.
 */
#include "base/text.h"
#include "base/units.h"
#include "model/weight.h"
#include "output/tables/schema.h"
#include "output/tables/source.h"

/* How much of a gap before a file is told. */
#define LONGEST_HOLE (60 * 24 * LB_HOUR)

struct table {
	struct lb_sink sink;
	struct lb_table_source *source;
	enum lb_stream stream;
	lb_claim_list claims;
	bool has_rivals; /* some claim is not a neighbour's */
	struct lb_parts parts;
	struct lb_rows_writer *writer;
	struct lb_usual_waits *usual;
	uint64_t shortest_listed; /* of what is ongoing at a file's end */
	struct {
		uint64_t task;
		struct lb_range time;
	} last; /* the event before this one */
};

static void release(struct table *table)
{
	lb_vector_release(&table->claims);
	lb_parts_release(&table->parts);
	lb_rows_writer_free(table->writer);
}

static struct lb_error *flush(struct table *table)
{
	return lb_rows_writer_flush(table->writer, table->parts.files);
}

/* Sets the row's part and times. */
static inline struct lb_error *place(struct table *table, uint64_t time, struct lb_row *row,
				     struct lb_part **part)
{
	struct lb_parts *parts = &table->parts;

	if (!parts->count || !lb_range_holds(parts->all[parts->recent]->bounds, time))
		LB_TRY(lb_parts_enter(parts, time));
	*part = parts->all[parts->recent];
	(*part)->claimed = lb_range_join((*part)->claimed, (struct lb_range){time, time});
	row->part = parts->recent;
	row->time = row->began = time + (*part)->to_wall;
	return NULL;
}

static inline struct lb_error *add_row(struct table *table, const struct lb_event *event,
				       const struct lb_row *row)
{
	table->source->export->rows++;
	table->source->export->events += table->stream != LB_STREAM_GAP;
	return lb_rows_writer_add(table->writer, event, row) ? flush(table) : NULL;
}

static inline struct lb_error *add_instant(struct table *table, const struct lb_event *event,
					   struct lb_row *row)
{
	uint64_t time = event->at[LB_COL_TIME];
	struct lb_part *part;

	if (!lb_range_holds(table->source->asked, time))
		return NULL;
	for (size_t i = 0; table->has_rivals && i < table->claims.count; i++)
		if (!table->claims.items[i].is_neighbour &&
		    lb_range_holds(table->claims.items[i].time, time))
			return NULL;
	LB_TRY(place(table, time, row, &part));
	return add_row(table, event, row);
}

static struct lb_error *take_instant(struct lb_sink *sink, const struct lb_event *event)
{
	return add_instant(LB_CONTAINER_OF(sink, struct table, sink), event, &(struct lb_row){0});
}

static uint64_t weight_until(const struct lb_event *event, uint64_t time)
{
	return lb_event_weight_of(event, time - event->at[LB_COL_TIME]);
}

/* From here on, a range of time leaves out its end. */
static struct lb_error *add_shares(struct table *table, const struct lb_event *event,
				   struct lb_range range, struct lb_row *row)
{
	for (uint64_t since = range.since, until; since < range.until; since = until) {
		struct lb_part *part;

		LB_TRY(place(table, since, row, &part));
		until = LB_MIN(range.until - 1, part->bounds.until) + 1;
		part->claimed.until =
			LB_MAX(part->claimed.until, LB_MIN(until, part->bounds.until));
		row->began = lb_sub_or_zero(row->time, since - event->at[LB_COL_TIME]);
		row->weight = weight_until(event, until) - weight_until(event, since);
		LB_TRY(add_row(table, event, row));
		row->continued = true;
	}
	return NULL;
}

/* Whether the stretch before had it as ongoing, and so speaks for its time there. */
static bool was_listed(const struct table *table, const struct lb_event *event)
{
	const struct lb_table_source *source = table->source;
	uint64_t earlier = lb_sub_or_zero(source->meta.covered.since, event->at[LB_COL_TIME]);

	if (!earlier || !lb_stream_has(table->stream, LB_COL_ONGOING))
		return false;
	if (source->ongoing_before)
		return lb_event_end(event) >= source->meta.covered.since &&
		       lb_map_get(source->ongoing_before,
				  lb_ongoing_key(lb_input_catalog(source->input), event));
	return lb_event_end(event) >= source->meta.covered.since &&
	       earlier >= table->shortest_listed;
}

/* Whether that claim's file ended too soon after the start of `time` to have what lasted it. */
static bool has_missed(const struct table *table, const struct lb_claim *claim,
		       struct lb_range time)
{
	return claim->ends_file && time.until > claim->time.until &&
	       time.since + table->shortest_listed > claim->time.until;
}

/* A sleep and the wait for a CPU after it are stored in a row, and were one while that was short.
 */
static struct lb_range join_with_sleep(struct table *table, const struct lb_event *event)
{
	struct lb_range own = lb_event_range(event), whole = own;

	if (table->last.task == event->at[LB_COL_TASK] && table->last.time.until == own.since &&
	    event->at[LB_COL_STATE] == LB_WAIT_RUNNABLE && table->stream == LB_STREAM_WAIT)
		whole.since = table->last.time.since;
	table->last = (typeof(table->last)){event->at[LB_COL_TASK], own};
	return whole;
}

/* The time for which this file's version of the event may speak. */
static struct lb_range limit_of(const struct table *table, const struct lb_event *event,
				bool listed)
{
	const struct lb_table_source *source = table->source;
	struct lb_range covered = source->meta.covered;

	if (table->stream == LB_STREAM_GAP)
		return lb_range_widen(covered, LONGEST_HOLE, LB_MINUTE);

	struct lb_range limit = source->claimant.stretches.since ? source->unbroken : covered;

	if (listed)
		limit.since = covered.since;
	if (event->at[LB_COL_ONGOING])
		limit.until = covered.until;
	else if (table->stream == LB_STREAM_MARK)
		limit.until = UINT64_MAX; /* spans are read last, a little after that */
	return limit;
}

static bool is_in_rows(const struct table *table, const struct lb_event *event, bool listed)
{
	struct lb_range whole = lb_event_range(event);
	uint64_t end = table->source->meta.covered.until;

	lb_vector_for_each(claim, &table->claims) {
		bool is_later = claim->time.until > end;

		if (event->at[LB_COL_ONGOING] && is_later && claim->time.since <= end + 1)
			return true;
		if ((!claim->is_neighbour || (listed && !is_later)) &&
		    lb_range_overlap(claim->time, whole) &&
		    (listed || !has_missed(table, claim, whole)))
			return true;
	}
	return false;
}

static struct lb_error *take_lasting(struct lb_sink *sink, const struct lb_event *event)
{
	struct table *table = LB_CONTAINER_OF(sink, struct table, sink);
	bool listed = table->source->claimant.stretches.since && was_listed(table, event);
	struct lb_range range =
		lb_range_common(lb_event_range(event), limit_of(table, event, listed));
	struct lb_range as_listed = join_with_sleep(table, event);
	struct lb_row row = {0};

	if (table->usual)
		row.verdict = lb_usual_waits_judge(table->usual, event);
	if (!lb_range_length(range)) {
		row.weight = lb_event_weight_of(event, 0);
		return listed ? NULL : add_instant(table, event, &row);
	}
	row.continued = is_in_rows(table, event, listed);
	range = lb_range_common(range, table->source->asked);
	for (size_t i = 0; table->has_rivals && i < table->claims.count; i++) {
		const struct lb_claim *claim = &table->claims.items[i];
		struct lb_range before = {range.since, LB_MIN(range.until, claim->time.since)};

		if (claim->is_neighbour || (!listed && has_missed(table, claim, as_listed)))
			continue;
		LB_TRY(add_shares(table, event, before, &row));
		range.since = LB_MAX(range.since, lb_parts_end_of(&table->parts, claim->time));
	}
	return add_shares(table, event, range, &row);
}

static struct lb_error *before_forgetting(void *context)
{
	struct table *table = context;

	LB_TRY(flush(table));
	if (!table->usual)
		return NULL;

	struct lb_forgetting usual = lb_usual_waits_forgetting(table->usual);

	return usual.before(usual.context);
}

/* What is missing for that reason is missing from every table, and has no gap of its own. */
static struct lb_error *tell_damage(struct table *table, struct lb_input *input)
{
	struct lb_gap gap = {LB_STREAM_COUNT, table->source->meta.covered, "damaged file",
			     LB_ABSENT, LB_ABSENT};
	struct lb_event event = lb_gap_event(lb_input_catalog(input), &gap);

	return take_lasting(&table->sink, &event);
}

static struct lb_error *scan(void *context, struct lb_input *input)
{
	LB_OWNED(lb_usual_waits) usual = NULL;
	struct table *table = context;

	if (table->stream == LB_STREAM_WAIT)
		LB_TRY(lb_usual_waits_learn(input, &usual));
	table->usual = usual;
	lb_input_allow_forgetting(input,
				  (struct lb_forgetting){LB_TABLE_STACK, before_forgetting, table});
	LB_TRY(lb_input_scan_to_copy(input, LB_STREAM_BIT(table->stream), &table->sink));
	if (table->stream == LB_STREAM_GAP &&
	    (lb_input_damaged(input) || table->source->members[0]->damaged))
		LB_TRY(tell_damage(table, input));
	return flush(table);
}

/* The description has it as "10 ms and longer, from BPF". */
static uint64_t shortest_wait(const struct lb_meta *meta)
{
	const char *text = lb_meta_get(meta, "waits") ?: "", *end = strstr(text, " and ");
	char duration[32] = "";
	uint64_t shortest;

	if (end)
		lb_copy_text(duration, LB_MIN(sizeof(duration), (size_t)(end - text) + 1), text);

	LB_OWNED(lb_error) error = lb_parse_duration(duration, &shortest);

	return error ? LB_LONG_WAIT : shortest;
}

struct lb_error *lb_write_stream_table(struct lb_table_source *source, enum lb_stream stream)
{
	LB_CLEANUP(release)
	struct table table = {
		.sink = {lb_stream_lasts(stream) ? take_lasting : take_instant},
		.source = source,
		.stream = stream,
		.parts = {source->claims, &source->claimant, stream},
		.shortest_listed = stream == LB_STREAM_WAIT ? shortest_wait(&source->meta) : 0,
	};

	lb_vector_for_each(claim, &source->near) {
		if (claim->table != stream)
			continue;
		table.has_rivals |= !claim->is_neighbour;
		if (!lb_vector_push(&table.claims, *claim))
			return lb_error_no_memory();
	}
	LB_TRY(lb_rows_writer_new(lb_input_catalog(source->input), stream, &source->labels,
				  &table.writer));
	table.parts.columns = lb_rows_writer_columns(table.writer, &table.parts.column_count);
	for (size_t i = 0; i < source->member_count; i++)
		LB_TRY(lb_input_visit(source->input, source->members[i], scan, &table));
	/* An extract of some streams says nothing about the others. */
	return lb_parts_commit(&table.parts,
			       (source->meta.streams | LB_GAP_BIT) & LB_STREAM_BIT(stream)
				       ? lb_source_time(source)
				       : LB_NO_TIME);
}
