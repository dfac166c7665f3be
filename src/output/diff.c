#include "output/diff.h"

#include <math.h>

#include "base/clock.h"
#include "output/terminal.h"

#define RATE_KEYS(prefix)                                                                          \
	prefix "before_samples", prefix "after_samples", prefix "before_per_second",               \
		prefix "after_per_second", prefix "change_per_second", prefix "significant"
/* Of censuses, which are no rates. */
#define LEVEL_KEYS(prefix)                                                                         \
	prefix "before_samples", prefix "after_samples", prefix "before_bytes",                    \
		prefix "after_bytes", prefix "change_bytes", prefix "significant"

static const char *const rate_keys[] = {RATE_KEYS(""), RATE_KEYS("total_"), RATE_KEYS("own_")};
static const char *const level_keys[] = {LEVEL_KEYS(""), LEVEL_KEYS("total_"), LEVEL_KEYS("own_")};

/* People are not shown a column that says "(host)" all the way down. */
static bool is_blank(const struct lb_comparison *comparison, size_t key)
{
	lb_vector_for_each(row, &comparison->rows)
		if (row->labels[key])
			return false;
	return comparison->grouping->key_count > 1;
}

static void add_columns(struct lb_sheet *sheet, const struct lb_comparison *comparison)
{
	const struct lb_grouping *grouping = comparison->grouping;
	bool by_frame = grouping->by_frame;
	bool of_levels = lb_stream_schemas[comparison->stream].is_census;

	lb_sheet_column(sheet, NULL, "before", LB_SHOW_NUMBER);
	lb_sheet_column(sheet, NULL, "after", LB_SHOW_NUMBER);
	lb_sheet_column(sheet, NULL, "change", LB_SHOW_NUMBER);
	lb_sheet_column(sheet, NULL, by_frame ? "with callees" : NULL, LB_SHOW_NUMBER);
	for (size_t key = 0; key < grouping->key_count; key++) {
		const char *name = grouping->keys[key].name;

		lb_sheet_column(sheet, NULL, is_blank(comparison, key) ? NULL : name, LB_SHOW_TEXT);
		lb_sheet_column(sheet, name, NULL, LB_SHOW_TEXT);
	}
	for (size_t i = 0; i < LB_COUNT(rate_keys); i++)
		lb_sheet_column(sheet, (of_levels ? level_keys : rate_keys)[i], NULL,
				LB_SHOW_NUMBER);
}

static void add_rate(struct lb_sheet *sheet, const struct lb_diff_style *style, double rate,
		     const char *sign, const char *mark)
{
	char text[80];

	if (style->of_bytes)
		snprintf(text, sizeof(text), "%s%s%s", sign,
			 lb_format_size(fmin(fabs(rate), 0x1p63)).text, mark);
	else
		snprintf(text, sizeof(text), "%s%.1f%s%s", sign,
			 fabs(rate) / (style->of_time ? LB_MILLISECOND : 1),
			 style->of_time ? " ms" : "", mark);
	lb_sheet_text(sheet, text);
}

static void add_change(struct lb_sheet *sheet, const struct lb_diff_style *style,
		       const struct lb_difference *change)
{
	double amount = lb_change_amount(change);

	add_rate(sheet, style, amount, amount < 0 ? "-" : "+", change->significant ? " *" : "  ");
}

static void add_figures(struct lb_sheet *sheet, const struct lb_difference *change)
{
	lb_sheet_unsigned(sheet, change->events[LB_BEFORE]);
	lb_sheet_unsigned(sheet, change->events[LB_AFTER]);
	lb_sheet_real(sheet, change->per_second[LB_BEFORE]);
	lb_sheet_real(sheet, change->per_second[LB_AFTER]);
	lb_sheet_real(sheet, lb_change_amount(change));
	lb_sheet_bool(sheet, change->significant);
}

static void add_row(struct lb_sheet *sheet, const struct lb_grouping *grouping,
		    const struct lb_diff_style *style, const struct lb_compared_row *row)
{
	add_rate(sheet, style, row->own.per_second[LB_BEFORE], "", "");
	add_rate(sheet, style, row->own.per_second[LB_AFTER], "", "");
	add_change(sheet, style, &row->own);
	add_change(sheet, style, &row->total);
	for (size_t key = 0; key < grouping->key_count; key++) {
		bool container = grouping->keys[key].kind == LB_KEY_CONTAINER;

		lb_sheet_text(sheet, row->labels[key] ?: container ? LB_HOST_LABEL : NULL);
		lb_sheet_text(sheet, row->labels[key]);
	}
	add_figures(sheet, &row->self);
	add_figures(sheet, &row->total);
	add_figures(sheet, &row->own);
}

static void write_heading(const struct lb_comparison *comparison, const struct lb_diff_style *style,
			  FILE *file)
{
	const struct lb_palette *palette = lb_palette_for(file);
	const struct lb_stream_schema *stream = &lb_stream_schemas[comparison->stream];
	bool any = false;

	lb_vector_for_each(row, &comparison->rows)
		any |= row->own.significant || (row->is_application && row->total.significant);
	fprintf(file, "%s%s ", palette->bold, stream->name);
	if (stream->is_census)
		fputs("held at the end of each window", file);
	else
		fprintf(file, "%s for each second recorded",
			style->of_time	  ? "time"
			: style->of_bytes ? "bytes"
					  : "events");
	fprintf(file, "%s, %s before and %s after\n%s\n\n", palette->reset,
		lb_format_duration(comparison->recorded[LB_BEFORE]).text,
		lb_format_duration(comparison->recorded[LB_AFTER]).text,
		any ? "A * marks a change that exceeds noise." : "No change exceeds noise.");
}

struct lb_error *lb_diff_write(const struct lb_comparison *comparison,
			       const struct lb_diff_style *style, FILE *file)
{
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {.limit = style->limit};
	size_t count = comparison->rows.count;

	if (style->format == LB_FORMAT_TABLE) {
		write_heading(comparison, style, file);
		while (style->limit && count &&
		       !lb_row_has_changed(&comparison->rows.items[count - 1]))
			count--;
		if (!count)
			return NULL;
		sheet.rows_left_out = lb_sub_or_zero(count, style->limit ?: count);
		count -= sheet.rows_left_out;
	}
	add_columns(&sheet, comparison);
	for (size_t i = 0; i < count; i++)
		add_row(&sheet, comparison->grouping, style, &comparison->rows.items[i]);
	return lb_sheet_write(&sheet, style->format, file);
}
