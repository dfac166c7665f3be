#include "output/top/cell.h"

#include <math.h>

#include "base/text.h"
#include "output/sparkline.h"

/* In percent. Below it, a few samples would look like a storm. */
#define LEAST_TREND_PEAK 20
#define NEARLY_FULL 0.9

static const char *const size_units[] = {"", "K", "M", "G", "T", "P", "E", NULL};
static const char *const time_units[] = {"ns", "us", "ms", "s", NULL};
static const char *const count_units[] = {"", "k", "M", "G", "T", "P", "E", NULL};

static struct lb_short_text scaled(double number, double base, const char *const *units)
{
	struct lb_short_text result;
	const char *const *unit = units;

	for (; unit[1] && number >= 999.5; unit++)
		number /= base;
	snprintf(result.text, sizeof(result.text), "%.*f%s",
		 (unit > units || number != floor(number)) && number < 9.95, number, *unit);
	return result;
}

struct lb_short_text lb_top_format_number(enum lb_top_unit unit, double number)
{
	struct lb_short_text result;

	if (unit == LB_TOP_BYTES)
		return scaled(number, 1024, size_units);
	if (unit == LB_TOP_COUNT)
		return scaled(number, 1000, count_units);
	if (unit == LB_TOP_DURATION)
		return number < 999.5e9
			       ? scaled(number, 1000, time_units)
			       : scaled(number / 60e9, 60, (const char *[]){"min", "h", NULL});
	snprintf(result.text, sizeof(result.text), "%.*f%%", number >= 0.05 && number < 9.95,
		 fmin(number, 1e9));
	return result;
}

/* A little above the peak, or the trends of steady rows would join into one block. */
static double trend_ceiling(const struct lb_top_row *row)
{
	double peak = LEAST_TREND_PEAK;

	for (size_t i = 0; i < LB_TREND_STEPS; i++)
		peak = fmax(peak, row->trend[i]);
	return peak * 7 / 6;
}

void lb_top_put_cell(struct lb_buffer *out, const struct lb_top_page *page,
		     const struct lb_top_row *row, enum lb_top_column column)
{
	const struct lb_top_cell *cell = &row->cells[column];
	enum lb_top_unit unit = lb_top_columns[column].unit;
	bool has_lost = lb_top_has_lost(row, column);

	if (!lb_top_is_recorded(page, column)) {
		lb_buffer_printf(out, "off");
		return;
	}
	if (row->is_rough && unit != LB_TOP_SPARKS &&
	    lb_top_columns[column].streams == LB_STREAM_BIT(LB_STREAM_CPU) &&
	    (cell->text || !isnan(cell->number)))
		lb_buffer_printf(out, "~");
	if (unit == LB_TOP_SPARKS)
		lb_put_sparkline(out, row->trend, LB_TREND_STEPS, trend_ceiling(row));
	else if (cell->text)
		lb_put_printable(out, lb_top_text(page, cell->text));
	else if (isnan(cell->number))
		lb_buffer_printf(out, has_lost ? "?" : "-");
	else
		lb_buffer_printf(out, "%s%s", lb_top_format_number(unit, cell->number).text,
				 has_lost ? "?" : "");
}

bool lb_top_is_alarming(const struct lb_top_row *row, enum lb_top_column column)
{
	double number = row->cells[column].number, alarming = lb_top_columns[column].alarming;

	if (column == LB_TOP_MEMORY)
		return number >= NEARLY_FULL * row->cells[LB_TOP_LIMIT].number;
	return alarming && number >= alarming;
}
