/* The containers' table, printed once. */
#include <math.h>

#include "output/terminal.h"
#include "output/top/cell.h"

static void add_for_people(struct lb_sheet *sheet, const struct lb_top_page *page,
			   const struct lb_top_row *row, struct lb_buffer *scratch)
{
	lb_top_for_each_column(column, LB_TAB_CONTAINERS)
	{
		scratch->size = 0;
		lb_top_put_cell(scratch, page, row, *column);
		lb_sheet_text(sheet, lb_buffer_text(scratch));
	}
}

static void add_for_programs(struct lb_sheet *sheet, const struct lb_top_page *page,
			     const struct lb_top_row *row)
{
	const struct lb_top_heading *heading = &page->heading;

	lb_top_for_each_column(column, LB_TAB_CONTAINERS)
	{
		const struct lb_top_cell *cell = &row->cells[*column];
		enum lb_top_unit unit = lb_top_columns[*column].unit;

		if (unit == LB_TOP_TEXT)
			lb_sheet_text(sheet,
				      lb_top_text(page, *column == LB_TOP_CONTAINER ? row->name
										    : cell->text));
		else if (unit == LB_TOP_PERCENT)
			lb_sheet_real(sheet, round(cell->number * 100) / 100);
		else
			lb_sheet_optional(sheet, !isnan(cell->number), lb_rounded(cell->number));
	}
	lb_sheet_optional(sheet, row->name, row->identity.instance);
	lb_sheet_text(sheet, lb_top_format_time(heading, heading->shown.since, 3, true).text);
	lb_sheet_text(sheet, lb_top_format_time(heading, heading->shown.until, 3, true).text);
	lb_sheet_bool(sheet, row->has_lost);
	lb_sheet_bool(sheet, row->is_rough);
}

struct lb_error *lb_top_page_print(const struct lb_top_page *page, enum lb_format format,
				   FILE *file)
{
	static const char *const further_keys[] = {"instance", "since", "until", "gap", "rough"};
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer scratch = {0};
	const struct lb_top_heading *heading = &page->heading;
	const struct lb_palette *palette = lb_palette_for(file);

	lb_top_for_each_column(column, LB_TAB_CONTAINERS)
	{
		const struct lb_top_column_schema *schema = &lb_top_columns[*column];

		lb_sheet_column(&sheet, schema->key, schema->title,
				schema->unit <= LB_TOP_SPARKS ? LB_SHOW_TEXT : LB_SHOW_NUMBER);
	}
	for (size_t i = 0; format != LB_FORMAT_TABLE && i < LB_COUNT(further_keys); i++)
		lb_sheet_column(&sheet, further_keys[i], NULL, LB_SHOW_TEXT);
	lb_vector_for_each(row, &page->rows) {
		if (format == LB_FORMAT_TABLE)
			add_for_people(&sheet, page, row, &scratch);
		else
			add_for_programs(&sheet, page, row);
	}
	if (scratch.failed)
		return lb_error_no_memory();
	if (format == LB_FORMAT_TABLE)
		fprintf(file, "%s%s to %s (%s)%s\n\n", palette->bold,
			lb_top_format_time(heading, heading->shown.since, 1, false).text,
			lb_top_format_time(heading, heading->shown.until, 1, false).text,
			lb_format_duration(lb_range_length(heading->shown)).text, palette->reset);
	return lb_sheet_write(&sheet, format, file);
}
