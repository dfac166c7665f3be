/* The view that every stream has: shares of the whole, by any keys. */
#include "base/clock.h"
#include "base/text.h"
#include "output/file_label.h"
#include "output/report/report.h"
#include "output/report/stacks.h"

#define MOST_PICKED 100

static const struct lb_stream_schema *schema_of(const struct lb_report *report)
{
	return &lb_stream_schemas[report->stream];
}

static const char *noun_of(const struct lb_stream_schema *stream)
{
	return stream->noun ?: "samples";
}

/* The weight that counts as 1 in folded stacks; 0 counts events. */
static uint64_t folded_unit(const struct lb_stream_schema *stream, const struct lb_profile *profile)
{
	if (stream->weighs == LB_WEIGHS_DURATION)
		return LB_MICROSECOND;
	if (stream->weighs == LB_WEIGHS_BYTES)
		return 1;
	return stream->weighs == LB_WEIGHS_COUNT ? !stream->mixes_names : profile->shortest_period;
}

/* A row with what sorting needs. */
struct ranked_row {
	const struct lb_profile_row *row;
	struct lb_amount first;
	struct lb_amount second;
	const char *group_label;
	const char *frame_label;
};

typedef LB_VECTOR(struct ranked_row) ranking;

static int compare_rows(const void *left, const void *right)
{
	const struct ranked_row *a = left, *b = right;
	int order =
		lb_amount_compare(a->first, b->first) ?: lb_amount_compare(a->second, b->second);

	if (!order)
		order = strcmp(a->group_label, b->group_label)
				?: strcmp(a->frame_label, b->frame_label);
	return order ?: LB_COMPARE(a->row, b->row);
}

static struct lb_amount first_of(const struct lb_profile_row *row, enum lb_report_sort sort)
{
	return sort == LB_SORT_SELF ? row->self : row->total;
}

/* A day has a million rows, and to label and sort them all would cost as much as reading an hour.
 */
static void drop_outranked(lb_profile_rows *rows, enum lb_report_sort sort, size_t limit)
{
	struct lb_amount best[MOST_PICKED] = {0};

	if (!limit || limit > MOST_PICKED || sort == LB_SORT_NAME)
		return;
	lb_vector_for_each(row, rows) {
		size_t place = limit;

		for (; place && lb_amount_compare(first_of(row, sort), best[place - 1]) < 0;
		     place--)
			if (place < limit)
				best[place] = best[place - 1];
		if (place < limit)
			best[place] = first_of(row, sort);
	}
	lb_vector_remove_if(row, rows, lb_amount_compare(first_of(row, sort), best[limit - 1]) > 0);
}

static struct lb_error *rank(const lb_profile_rows *rows, struct lb_grouping *grouping,
			     enum lb_report_sort sort, ranking *ranked)
{
	if (!lb_vector_extend(ranked, rows->count))
		return lb_error_no_memory();
	for (size_t i = 0; i < rows->count; i++) {
		const struct lb_profile_row *row = &rows->items[i];
		struct ranked_row *entry = &ranked->items[i];

		entry->row = row;
		entry->group_label = i && row->group == row[-1].group
					     ? entry[-1].group_label
					     : lb_group_label(grouping, row->group, false);
		entry->frame_label = lb_group_label(grouping, row->frame_group, true);
		if (sort != LB_SORT_NAME) {
			entry->first = first_of(row, sort);
			entry->second = sort == LB_SORT_SELF ? row->total : row->self;
		}
	}
	lb_vector_sort(ranked, compare_rows);
	return NULL;
}

/* People want to know where a function lives, even if they did not group by that. */
static bool names_its_binary(const struct lb_grouping *grouping, size_t key)
{
	return grouping->keys[key].kind == LB_KEY_FUNCTION &&
	       !lb_grouping_has(grouping, LB_KEY_BINARY);
}

/* The number of such events means nothing to people. */
static bool has_sums(const struct lb_stream_schema *stream)
{
	return stream->weighs == LB_WEIGHS_BYTES || stream->thinning == LB_THIN_SUMS;
}

static void add_columns(struct lb_sheet *sheet, const struct lb_grouping *grouping,
			const struct lb_stream_schema *stream)
{
	bool by_frame = grouping->by_frame;

	lb_sheet_column(sheet, NULL, "", LB_SHOW_BAR);
	lb_sheet_column(sheet, NULL, by_frame ? "self" : "share", LB_SHOW_PERCENT);
	lb_sheet_column(sheet, NULL, by_frame ? "total" : NULL, LB_SHOW_PERCENT);
	if (stream->weighs == LB_WEIGHS_DURATION)
		lb_sheet_column(sheet, NULL, "time", LB_SHOW_DURATION);
	else if (stream->weighs == LB_WEIGHS_BYTES)
		lb_sheet_column(sheet, NULL, "size", LB_SHOW_SIZE);
	else
		lb_sheet_column(sheet, NULL, stream->counted, LB_SHOW_COUNT);
	lb_sheet_column(sheet, NULL, has_sums(stream) ? NULL : noun_of(stream), LB_SHOW_COUNT);
	for (size_t key = 0; key < grouping->key_count; key++) {
		if (names_its_binary(grouping, key))
			lb_sheet_column(sheet, NULL, "binary", LB_SHOW_TEXT);
		lb_sheet_key_columns(sheet, grouping, key);
	}
	lb_sheet_column(sheet, "self_samples", NULL, LB_SHOW_COUNT);
	lb_sheet_column(sheet, "self_weight", NULL, LB_SHOW_COUNT);
	lb_sheet_column(sheet, "self_percent", NULL, LB_SHOW_PERCENT);
	lb_sheet_column(sheet, "total_samples", NULL, LB_SHOW_COUNT);
	lb_sheet_column(sheet, "total_weight", NULL, LB_SHOW_COUNT);
	lb_sheet_column(sheet, "total_percent", NULL, LB_SHOW_PERCENT);
}

static void add_amount(struct lb_sheet *sheet, struct lb_amount amount, struct lb_amount all)
{
	lb_sheet_unsigned(sheet, amount.events);
	lb_sheet_unsigned(sheet, amount.weight);
	lb_sheet_real(sheet, lb_amount_percent(amount, all));
}

static void add_row(struct lb_sheet *sheet, const struct lb_profile *profile,
		    const struct lb_profile_row *row, enum lb_report_sort sort)
{
	struct lb_grouping *grouping = profile->grouping;
	lb_id path = lb_get_module(grouping->catalog, row->module)->path;

	lb_sheet_real(sheet, lb_amount_percent(sort == LB_SORT_TOTAL ? row->total : row->self,
					       profile->all));
	lb_sheet_real(sheet, lb_amount_percent(row->self, profile->all));
	lb_sheet_real(sheet, lb_amount_percent(row->total, profile->all));
	lb_sheet_unsigned(sheet, row->self.weight);
	lb_sheet_unsigned(sheet, row->self.events);
	for (size_t key = 0; key < grouping->key_count; key++) {
		lb_id group =
			lb_key_is_of_frame(&grouping->keys[key]) ? row->frame_group : row->group;

		if (names_its_binary(grouping, key))
			lb_sheet_text(sheet,
				      path ? lb_file_label(lb_get_string(grouping->catalog, path))
					   : NULL);
		lb_sheet_key_cells(sheet, grouping, key, lb_group_value(grouping, group, key));
	}
	add_amount(sheet, row->self, profile->all);
	add_amount(sheet, row->total, profile->all);
}

static struct lb_error *write_rows(const struct lb_report *report, const struct lb_profile *profile)
{
	LB_CLEANUP(lb_vector_release) lb_profile_rows rows = {0};
	LB_CLEANUP(lb_vector_release) ranking ranked = {0};
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};

	LB_TRY(lb_profile_flatten(profile, &rows));

	size_t limit = report->format == LB_REPORT_TABLE ? report->limit : 0;

	sheet.rows_left_out = limit ? lb_sub_or_zero(rows.count, limit) : 0;
	drop_outranked(&rows, report->sort, limit);
	LB_TRY(rank(&rows, profile->grouping, report->sort, &ranked));
	if (sheet.rows_left_out)
		ranked.count = limit;
	add_columns(&sheet, profile->grouping, schema_of(report));
	lb_vector_for_each(entry, &ranked)
		add_row(&sheet, profile, entry->row, report->sort);
	LB_TRY(lb_grouping_check(profile->grouping));
	return lb_report_sheet(report, &sheet);
}

static struct lb_error *write_stacks(const struct lb_report *report,
				     const struct lb_profile *profile, const char *title)
{
	LB_CLEANUP(lb_call_tree_release) struct lb_call_tree tree = {0};
	bool by_total = report->format == LB_REPORT_TREE && report->sort != LB_SORT_NAME;
	const struct lb_stream_schema *stream = schema_of(report);
	LB_CLEANUP(lb_buffer_release) struct lb_buffer when = {0};

	lb_report_put_when(report, lb_format_date, &when);

	struct lb_flame_graph graph = {
		.title = title,
		.subtitle = lb_buffer_text(&when),
		.events = noun_of(stream),
		.of_waiting = stream->weighs == LB_WEIGHS_DURATION,
		.of_bytes = stream->weighs == LB_WEIGHS_BYTES,
	};

	LB_TRY(lb_call_tree_build(&tree, profile, by_total ? LB_BY_TOTAL : LB_BY_LABEL));
	if (report->format == LB_REPORT_TREE)
		return lb_write_tree(&tree, report->min_percent, report->file);
	if (report->format == LB_REPORT_FOLDED)
		return lb_write_folded(&tree, folded_unit(stream, profile), report->file);
	return lb_write_flame_graph(&tree, &graph, report->file);
}

static void put_count(struct lb_buffer *title, const struct lb_stream_schema *stream,
		      struct lb_amount all)
{
	const char *noun = noun_of(stream);

	lb_buffer_printf(title, "%s ", lb_format_count(all.events).text);
	if (!stream->noun)
		lb_buffer_printf(title, "%s ", stream->name);
	lb_buffer_printf(title, "%.*s", (int)strlen(noun) - (all.events == 1), noun);
	if (stream->weighs == LB_WEIGHS_DURATION)
		lb_buffer_printf(title, " of %s in all", lb_format_duration(all.weight).text);
	else if (stream->counted && all.weight != all.events)
		lb_buffer_printf(title, " for about %s %s", lb_format_count(all.weight).text,
				 stream->counted);
}

static void put_title(struct lb_buffer *title, const struct lb_stream_schema *stream,
		      struct lb_amount all)
{
	if (stream->weighs == LB_WEIGHS_BYTES)
		lb_buffer_printf(title, "%s of %s", lb_format_size(all.weight).text,
				 stream->noun ?: stream->name);
	else if (has_sums(stream))
		lb_buffer_printf(title, "%s %s", lb_format_count(all.weight).text, stream->counted);
	else
		put_count(title, stream, all);
	if (stream->caveat)
		lb_buffer_printf(title, " (%s)", stream->caveat);
}

static void note_missing_lines(const struct lb_report *report, const struct lb_profile *profile)
{
	const struct lb_catalog *catalog = profile->grouping->catalog;

	if (!profile->all.events || !lb_grouping_has(profile->grouping, LB_KEY_LINE))
		return;
	for (lb_id frame = 1; frame < lb_catalog_count(catalog, LB_TABLE_FRAME); frame++)
		if (lb_get_frame(catalog, frame)->source_file)
			return;
	lb_note(lb_input_notes(report->input), "no line is known; lines come from debug files, "
					       "through --debug-dir or DEBUGINFOD_URLS");
}

static struct lb_error *write_profile(struct lb_report *report, const struct lb_profile *profile)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer title = {0};

	report->matched |= profile->all.events > 0;
	note_missing_lines(report, profile);
	put_title(&title, schema_of(report), profile->all);
	lb_report_heading(report, "%s", lb_buffer_text(&title));
	if (report->format < LB_REPORT_TREE)
		return write_rows(report, profile);
	return write_stacks(report, profile, lb_buffer_text(&title));
}

static struct lb_error *choose_keys(const struct lb_report *report, struct lb_grouping *grouping)
{
	/* Hosts have a container each of the same thing, which people want to see as one. */
	const char *owner =
		lb_input_members(report->input)->host_count > 1 ? "image?" : "container?";

	if (report->by || report->format != LB_REPORT_FOLDED)
		LB_TRY(lb_grouping_add_keys(grouping, report->stream, report->by ?: owner));
	if (report->format >= LB_REPORT_TREE && !grouping->by_frame)
		return lb_grouping_add_keys(grouping, report->stream, "function");
	if (report->format < LB_REPORT_TREE && !report->by)
		return lb_grouping_add_keys(grouping, report->stream, schema_of(report)->keys);
	return NULL;
}

struct lb_error *lb_report_profile(struct lb_report *report)
{
	LB_CLEANUP(lb_grouping_release) struct lb_grouping grouping = {0};
	LB_CLEANUP(lb_profile_release)
	struct lb_profile profile = {&grouping, report->format < LB_REPORT_TREE};

	LB_TRY(choose_keys(report, &grouping));
	LB_TRY(lb_profile_load_all(&profile, report->input, report->stream));
	return write_profile(report, &profile);
}
