#include "output/top/page.h"

#include <math.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/text.h"
#include "read/time/moment.h"

/* A recorder's answer ends at most this long before it was asked. */
#define RECENT (3 * LB_SECOND)

struct lb_top_row *lb_top_add_row(struct lb_top_page *page)
{
	struct lb_top_row *row = lb_vector_append(&page->rows);

	for (size_t i = 0; row && i < LB_TOP_COLUMN_COUNT; i++)
		row->cells[i].number = NAN;
	return row;
}

size_t lb_top_add_text(struct lb_top_page *page, const char *text)
{
	size_t offset = page->texts.size;

	if (!text || !*text)
		return 0;
	lb_buffer_put_string(&page->texts, text);
	return page->texts.failed ? 0 : offset + 1;
}

const char *lb_top_text(const struct lb_top_page *page, size_t text)
{
	return text ? (const char *)page->texts.bytes + text - 1 : NULL;
}

const struct lb_top_row *lb_top_find_row(const struct lb_top_page *page,
					 struct lb_top_identity identity)
{
	const struct lb_top_row *found = NULL;

	lb_vector_for_each(row, &page->rows) {
		if (row->identity.name != identity.name)
			continue;
		if (row->identity.instance == identity.instance)
			return row;
		found = row;
	}
	return found;
}

bool lb_top_reaches_present(const struct lb_top_page *page)
{
	return page->heading.reach.until + RECENT >= page->heading.asked_at;
}

bool lb_top_is_recorded(const struct lb_top_page *page, enum lb_top_column column)
{
	uint32_t streams = lb_top_columns[column].streams;

	return !streams || streams & page->heading.streams;
}

/* A counter that missed some readings still has its rise and its level. */
bool lb_top_has_lost(const struct lb_top_row *row, enum lb_top_column column)
{
	uint32_t streams = lb_top_columns[column].streams;

	return !(streams & LB_STREAM_BIT(LB_STREAM_COUNTER)) && streams & row->has_lost;
}

struct order {
	const struct lb_top_page *page;
	enum lb_top_column column;
	int sign;
};

static int compare_cells(const struct order *order, const struct lb_top_row *left,
			 const struct lb_top_row *right)
{
	const struct lb_top_cell *a = &left->cells[order->column],
				 *b = &right->cells[order->column];

	if (a->text && b->text)
		return order->sign * strverscmp(lb_top_text(order->page, a->text),
						lb_top_text(order->page, b->text));
	return LB_COMPARE(!a->text && isnan(a->number), !b->text && isnan(b->number))
		       ?: order->sign * LB_COMPARE(b->number, a->number);
}

/* Rows that tie keep their places from one page to the next. */
static int compare_rows(const void *left, const void *right, void *context)
{
	const struct lb_top_row *a = left, *b = right;
	const struct order *order = context;
	int result = compare_cells(order, a, b);

	lb_top_for_each_column(column, order->page->heading.tab) if (!result &&
								     lb_top_columns[*column].unit ==
									     LB_TOP_TEXT) result =
		compare_cells(&(struct order){order->page, *column, 1}, a, b);
	return result ?: LB_COMPARE(a->identity.instance, b->identity.instance);
}

void lb_top_sort(struct lb_top_page *page, enum lb_top_column column, bool reversed)
{
	if (page->rows.count)
		qsort_r(page->rows.items, page->rows.count, sizeof(*page->rows.items), compare_rows,
			&(struct order){page, column, reversed ? -1 : 1});
}

bool lb_top_row_matches(const struct lb_top_page *page, const struct lb_top_row *row,
			const char *wanted)
{
	lb_top_for_each_column(
		column,
		page->heading.tab) if (strcasestr(lb_top_text(page, row->cells[*column].text) ?: "",
						  wanted)) return true;
	return false;
}

struct lb_short_text lb_top_format_time(const struct lb_top_heading *heading, uint64_t time,
					int decimals, bool dated)
{
	struct lb_meta meta = {heading->reach,
			       .clock = {&(struct lb_clock_point){0}, heading->has_wall_clock}};

	return (dated ? lb_format_date : lb_format_time)(&meta, time, decimals);
}

struct parcel {
	struct lb_top_heading heading;
	size_t rows, text_bytes;
};

struct lb_error *lb_top_page_send(const struct lb_top_page *page, int fd)
{
	struct parcel parcel = {page->heading, page->rows.count, page->texts.size};

	if (lb_write_all(fd, &parcel, sizeof(parcel)) &&
	    lb_write_all(fd, page->rows.items, parcel.rows * sizeof(*page->rows.items)) &&
	    lb_write_all(fd, page->texts.bytes, parcel.text_bytes))
		return NULL;
	return lb_error_os(errno, "cannot hand over a table");
}

struct lb_error *lb_top_page_receive(struct lb_top_page *page, int fd)
{
	struct parcel parcel;

	if (!lb_read_all_at(fd, &parcel, sizeof(parcel), 0))
		return lb_error_os(errno, "cannot take over a table");
	if (!lb_vector_reserve(&page->rows, parcel.rows) ||
	    !lb_buffer_reserve(&page->texts, parcel.text_bytes + 1))
		return lb_error_no_memory();

	size_t row_bytes = parcel.rows * sizeof(*page->rows.items);

	if (!lb_read_all_at(fd, page->rows.items, row_bytes, sizeof(parcel)) ||
	    !lb_read_all_at(fd, page->texts.bytes, parcel.text_bytes, sizeof(parcel) + row_bytes))
		return lb_error_os(errno, "cannot take over a table");
	page->heading = parcel.heading;
	page->rows.count = parcel.rows;
	page->texts.size = parcel.text_bytes;
	return NULL;
}

void lb_top_page_release(struct lb_top_page *page)
{
	lb_vector_release(&page->rows);
	lb_buffer_release(&page->texts);
	*page = (struct lb_top_page){0};
}
