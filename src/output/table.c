#include "output/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "output/terminal.h"

#define BAR_WIDTH 10
/* One very long name sticks out instead of pushing every other row apart. */
#define WIDEST_COLUMN 72

struct lb_cell {
	enum {
		CELL_NULL,
		CELL_TEXT,
		CELL_UNSIGNED,
		CELL_SIGNED,
		CELL_REAL,
		CELL_BOOL
	} type : 8;
	enum lb_show show : 8; /* LB_SHOW_TEXT for its column's */
	union {
		uint64_t number; /* of text, its offset in `texts` */
		double real;
	};
};

struct lb_error *lb_option_format(const char *text, void *field)
{
	static const char *const names[] = {"table", "json", "csv", NULL};
	unsigned index;

	LB_TRY(lb_parse_choice(text, names, &index));
	*(enum lb_format *)field = index;
	return NULL;
}

enum lb_show lb_show_for(enum lb_counter_unit unit)
{
	if (unit == LB_COUNTS_NANOSECONDS)
		return LB_SHOW_DURATION;
	return unit == LB_COUNTS_BYTES ? LB_SHOW_SIZE : LB_SHOW_COUNT;
}

uint64_t lb_rounded(double number)
{
	return number >= 0x1p64 ? UINT64_MAX : number > 0 ? (uint64_t)round(number) : 0;
}

void lb_sheet_column(struct lb_sheet *sheet, const char *key, const char *title, enum lb_show show)
{
	sheet->failed |=
		!lb_vector_push(&sheet->columns, (struct lb_sheet_column){key, title, show});
}

static void add_cell(struct lb_sheet *sheet, struct lb_cell cell)
{
	sheet->failed |= !lb_vector_push(&sheet->cells, cell);
}

void lb_sheet_text(struct lb_sheet *sheet, const char *text)
{
	add_cell(sheet,
		 (struct lb_cell){text ? CELL_TEXT : CELL_NULL, .number = sheet->texts.size});
	if (text)
		lb_buffer_put(&sheet->texts, text, strlen(text) + 1);
	sheet->failed |= sheet->texts.failed;
}

void lb_sheet_unsigned(struct lb_sheet *sheet, uint64_t number)
{
	add_cell(sheet, (struct lb_cell){CELL_UNSIGNED, .number = number});
}

void lb_sheet_signed(struct lb_sheet *sheet, int64_t number)
{
	add_cell(sheet,
		 (struct lb_cell){number < 0 ? CELL_SIGNED : CELL_UNSIGNED, .number = number});
}

void lb_sheet_real(struct lb_sheet *sheet, double number)
{
	add_cell(sheet, (struct lb_cell){isfinite(number) ? CELL_REAL : CELL_NULL, .real = number});
}

void lb_sheet_bool(struct lb_sheet *sheet, bool flag)
{
	add_cell(sheet, (struct lb_cell){CELL_BOOL, .number = flag});
}

void lb_sheet_null(struct lb_sheet *sheet)
{
	add_cell(sheet, (struct lb_cell){CELL_NULL});
}

void lb_sheet_string(struct lb_sheet *sheet, const struct lb_catalog *catalog, lb_id string)
{
	lb_sheet_text(sheet, string ? lb_get_string(catalog, string) : NULL);
}

void lb_sheet_optional(struct lb_sheet *sheet, bool known, uint64_t number)
{
	add_cell(sheet, (struct lb_cell){known ? CELL_UNSIGNED : CELL_NULL, .number = number});
}

void lb_sheet_show_as(struct lb_sheet *sheet, enum lb_show show)
{
	if (!sheet->failed)
		sheet->cells.items[sheet->cells.count - 1].show = show;
}

size_t lb_sheet_row_count(const struct lb_sheet *sheet)
{
	return sheet->columns.count ? sheet->cells.count / sheet->columns.count : 0;
}

static const struct lb_cell *cell_at(const struct lb_sheet *sheet, size_t row, size_t column)
{
	return &sheet->cells.items[row * sheet->columns.count + column];
}

static const char *text_of(const struct lb_sheet *sheet, const struct lb_cell *cell)
{
	return (const char *)sheet->texts.bytes + cell->number;
}

static void put_json_cell(const struct lb_sheet *sheet, const struct lb_cell *cell,
			  struct lb_json *json)
{
	if (cell->type == CELL_TEXT)
		lb_json_string(json, text_of(sheet, cell));
	else if (cell->type == CELL_UNSIGNED)
		lb_json_unsigned(json, cell->number);
	else if (cell->type == CELL_SIGNED)
		lb_json_signed(json, cell->number);
	else if (cell->type == CELL_REAL)
		lb_json_real(json, cell->real);
	else if (cell->type == CELL_BOOL)
		lb_json_bool(json, cell->number);
	else
		lb_json_null(json);
}

struct lb_error *lb_sheet_put_json(const struct lb_sheet *sheet, struct lb_json *json)
{
	size_t rows = lb_sheet_row_count(sheet);

	if (sheet->failed)
		return lb_error_no_memory();
	lb_json_begin_array(json);
	for (size_t row = 0; row < rows; row++) {
		lb_json_break(json);
		lb_json_begin_object(json);
		for (size_t i = 0; i < sheet->columns.count; i++)
			if (sheet->columns.items[i].key)
				put_json_cell(sheet, cell_at(sheet, row, i),
					      lb_json_key(json, sheet->columns.items[i].key));
		lb_json_end_object(json);
	}
	if (rows)
		lb_json_end_line(json);
	lb_json_end_array(json);
	return NULL;
}

static struct lb_error *write_json(const struct lb_sheet *sheet, FILE *file)
{
	LB_CLEANUP(lb_json_release) struct lb_json json = {file};

	LB_TRY(lb_sheet_put_json(sheet, &json));
	lb_json_end_line(&json);
	return lb_json_flush(&json);
}

/* A spreadsheet would run a cell that starts like a formula; after an apostrophe it is text. */
static void write_csv_text(const char *text, FILE *file)
{
	char first = text[strspn(text, " ")];
	bool formula = first && strchr("=+-@", first);
	bool quoted = formula || !*text || strpbrk(text, "\",; ");

	fputs(formula ? "\"'" : quoted ? "\"" : "", file);
	for (; *text; text++) {
		if (*text == '"')
			putc_unlocked('"', file);
		putc_unlocked(*text, file);
	}
	fputs(quoted ? "\"" : "", file);
}

static void write_csv_cell(const struct lb_sheet *sheet, const struct lb_cell *cell,
			   struct lb_buffer *scratch, FILE *file)
{
	if (cell->type == CELL_TEXT) {
		scratch->size = 0;
		lb_put_printable(scratch, text_of(sheet, cell));
		write_csv_text(lb_buffer_text(scratch), file);
	} else if (cell->type == CELL_REAL) {
		fprintf(file, "%.10g", cell->real);
	} else if (cell->type == CELL_BOOL) {
		fputs(cell->number ? "true" : "false", file);
	} else if (cell->type != CELL_NULL) {
		fprintf(file, cell->type == CELL_SIGNED ? "%" PRIi64 : "%" PRIu64, cell->number);
	}
}

static struct lb_error *write_csv(const struct lb_sheet *sheet, FILE *file)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer scratch = {0};

	for (size_t line = 0; line <= lb_sheet_row_count(sheet); line++) {
		const char *separator = "";

		for (size_t i = 0; i < sheet->columns.count; i++) {
			if (!sheet->columns.items[i].key)
				continue;
			fputs(separator, file);
			separator = ",";
			if (line)
				write_csv_cell(sheet, cell_at(sheet, line - 1, i), &scratch, file);
			else
				write_csv_text(sheet->columns.items[i].key, file);
		}
		putc('\n', file);
	}
	return scratch.failed ? lb_error_no_memory() : NULL;
}

static void put_bar(struct lb_buffer *out, double percent)
{
	static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
	long left = lround(fmin(fmax(percent, 0), 100) / 100 * BAR_WIDTH * 8);

	for (int i = 0; i < BAR_WIDTH; i++, left -= 8)
		lb_buffer_printf(out, "%s", eighths[LB_MIN(LB_MAX(left, 0), 8)]);
}

static void put_integer(struct lb_buffer *out, enum lb_show show, uint64_t number)
{
	if (show == LB_SHOW_COUNT)
		lb_buffer_printf(out, "%s", lb_format_count(number).text);
	else if (show == LB_SHOW_DURATION)
		lb_buffer_printf(out, "%s", lb_format_duration(number).text);
	else if (show == LB_SHOW_SIZE)
		lb_buffer_printf(out, "%s", lb_format_size(number).text);
	else
		lb_buffer_printf(out, "%" PRIu64, number);
}

static void put_real(struct lb_buffer *out, enum lb_show show, double real)
{
	if (show == LB_SHOW_BAR)
		put_bar(out, real);
	else if (show == LB_SHOW_PERCENT)
		lb_buffer_printf(out, real > 0 && real < 0.05 ? "<0.1%%" : "%.1f%%", real);
	else if ((real >= 100 || show == LB_SHOW_SIZE || show == LB_SHOW_DURATION) && real < 1e18)
		put_integer(out, show, llround(real));
	else
		lb_buffer_printf(out, "%.3g", real);
}

static const char *in_capitals(const char *title, struct lb_buffer *out)
{
	for (; *title; title++)
		lb_buffer_put(out, &(char){*title == '_' ? ' ' : toupper((uint8_t)*title)}, 1);
	return lb_buffer_text(out);
}

/* What people see on a line of the table; line 0 holds the titles. */
static const char *shown(const struct lb_sheet *sheet, size_t line, size_t column,
			 struct lb_buffer *out)
{
	enum lb_show show = sheet->columns.items[column].show;

	out->size = 0;
	if (!line)
		return in_capitals(sheet->columns.items[column].title, out);

	const struct lb_cell *cell = cell_at(sheet, line - 1, column);

	show = cell->show ?: show;
	if (cell->type == CELL_NULL)
		return "-";
	if (cell->type == CELL_BOOL)
		return cell->number ? "yes" : "no";
	if (cell->type == CELL_TEXT) {
		lb_put_printable(out, text_of(sheet, cell));
	} else if (cell->type == CELL_REAL) {
		put_real(out, show, cell->real);
	} else {
		lb_buffer_put(out, "-", cell->type == CELL_SIGNED);
		put_integer(out, show, cell->type == CELL_SIGNED ? -cell->number : cell->number);
	}
	return lb_buffer_text(out);
}

struct layout {
	const struct lb_sheet *sheet;
	const struct lb_palette *palette;
	size_t *widths;
	struct lb_buffer *scratch;
};

static void write_line(const struct layout *layout, size_t line, FILE *file)
{
	const struct lb_palette *palette = layout->palette;
	int spaces = 0; /* held back, so that no line ends in them */

	for (size_t i = 0; i < layout->sheet->columns.count; i++) {
		const struct lb_sheet_column *column = &layout->sheet->columns.items[i];

		if (!column->title)
			continue;

		const char *text = shown(layout->sheet, line, i, layout->scratch);
		int padding = lb_sub_or_zero(layout->widths[i], lb_display_width(text));
		bool left = column->show == LB_SHOW_TEXT, bar = column->show == LB_SHOW_BAR;
		const char *colour = !line ? palette->bold : bar ? palette->accent : "";

		spaces += left ? 0 : padding;
		if (*text) {
			fprintf(file, "%*s%s%s%s", spaces, "", colour, text,
				*colour ? palette->reset : "");
			spaces = 0;
		}
		spaces += 2 + (left ? padding : 0);
	}
	putc('\n', file);
}

static struct lb_error *write_text(const struct lb_sheet *sheet, FILE *file)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer scratch = {0};
	LB_AUTOFREE size_t *widths = calloc(sheet->columns.count + 1, sizeof(*widths));
	struct layout layout = {sheet, lb_palette_for(file), widths, &scratch};
	size_t all = lb_sheet_row_count(sheet);
	size_t rows = sheet->limit ? LB_MIN(sheet->limit, all) : all;

	if (!widths)
		return lb_error_no_memory();
	for (size_t i = 0; i < sheet->columns.count; i++) {
		for (size_t line = 0; line <= rows && sheet->columns.items[i].title; line++) {
			size_t width = lb_display_width(shown(sheet, line, i, &scratch));

			widths[i] = LB_MAX(widths[i], LB_MIN(width, WIDEST_COLUMN));
		}
	}
	for (size_t line = sheet->without_titles; line <= rows; line++)
		write_line(&layout, line, file);
	all += sheet->rows_left_out;
	if (rows < all)
		fprintf(file, "%s... and %s more; --limit 0 shows all%s\n", layout.palette->dim,
			lb_format_count(all - rows).text, layout.palette->reset);
	return scratch.failed ? lb_error_no_memory() : NULL;
}

struct lb_error *lb_sheet_write(const struct lb_sheet *sheet, enum lb_format format, FILE *file)
{
	if (sheet->failed)
		return lb_error_no_memory();
	if (format == LB_FORMAT_JSON)
		return write_json(sheet, file);
	return format == LB_FORMAT_CSV ? write_csv(sheet, file) : write_text(sheet, file);
}

void lb_sheet_release(struct lb_sheet *sheet)
{
	lb_vector_release(&sheet->columns);
	lb_vector_release(&sheet->cells);
	lb_buffer_release(&sheet->texts);
}
