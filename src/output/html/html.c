/* Loads what the page shows, and fills in its template. */
#include <stdarg.h>

#include "base/text.h"
#include "output/html/parts.h"

#define PART_OPEN "<!--@"
#define PART_CLOSE "-->"

static void put_escaped(struct lb_buffer *html, const char *text)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer printable = {0};

	lb_put_printable(&printable, text);
	for (const char *next = lb_buffer_text(&printable); *next; next++) {
		if (strchr("<>&\"'", *next))
			lb_buffer_printf(html, "&#%d;", *next);
		else
			lb_buffer_put(html, next, 1);
	}
	html->failed |= printable.failed;
}

void lb_html_put(struct lb_html *page, const char *markup, ...)
{
	va_list texts;

	va_start(texts, markup);
	for (const char *slot; (slot = strstr(markup, "%s")); markup = slot + 2) {
		lb_buffer_put(page->html, markup, slot - markup);
		put_escaped(page->html, va_arg(texts, const char *));
	}
	va_end(texts);
	lb_buffer_put(page->html, markup, strlen(markup));
}

bool lb_html_is_empty(const struct lb_html *page)
{
	return !page->rows.count;
}

static struct lb_html_row *row_of(struct lb_html *page, lb_id container)
{
	size_t known = lb_map_get(&page->row_of_container, container);
	struct lb_html_row row = {container, .rank = SIZE_MAX, .arrival = page->rows.count};

	if (known)
		return &page->rows.items[known - 1];
	if (!lb_vector_push(&page->rows, row) ||
	    !lb_map_put(&page->row_of_container, container, page->rows.count))
		return NULL;
	return &page->rows.items[row.arrival];
}

static struct lb_error *add_rows(struct lb_html *page, enum lb_stream stream)
{
	const struct lb_series *series = &page->timeline.streams[stream];

	for (size_t i = 0; i < series->count; i++) {
		lb_id task = lb_series_get(series, i, LB_COL_TASK);
		struct lb_html_row *row = row_of(page, lb_get_task(page->catalog, task)->container);

		if (!row)
			return lb_error_no_memory();
		row->samples += stream == LB_STREAM_CPU;
	}
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct lb_html_row *a = left, *b = right;

	return LB_COMPARE(a->rank, b->rank)
		       ?: LB_COMPARE(b->samples, a->samples) ?: LB_COMPARE(a->arrival, b->arrival);
}

/* The containers that findings are about come first, then the busiest. */
static struct lb_error *arrange_rows(struct lb_html *page)
{
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (stream != LB_STREAM_GAP)
			LB_TRY(add_rows(page, stream));
	for (size_t rank = page->explanation->findings.count; rank--;) {
		lb_id container = page->explanation->findings.items[rank].container;
		size_t known = lb_map_get(&page->row_of_container, container);

		if (known)
			page->rows.items[known - 1].rank = rank;
	}
	lb_vector_sort(&page->rows, compare_rows);
	for (size_t i = 0; i < page->rows.count; i++)
		if (!lb_map_put(&page->row_of_container, page->rows.items[i].container, i + 1))
			return lb_error_no_memory();
	return NULL;
}

static bool has_functions(const struct lb_html *page, enum lb_stream stream)
{
	return lb_stream_has(stream, LB_COL_STACK) && page->timeline.streams[stream].count;
}

static void choose_opening(struct lb_html *page)
{
	const struct lb_explanation *explanation = page->explanation;
	struct lb_range asked = lb_input_asked_range(page->input);

	page->window = asked;
	for (enum lb_stream stream = LB_STREAM_COUNT; stream--;)
		if (has_functions(page, stream))
			page->stream = stream;
	if (!explanation->findings.count)
		return;
	page->window.since = LB_MIN(LB_MAX(explanation->window.since, asked.since), asked.until);
	page->window.until = LB_MAX(LB_MIN(explanation->window.until, asked.until), asked.since);
	if (has_functions(page, explanation->findings.items[0].stream))
		page->stream = explanation->findings.items[0].stream;
}

static struct lb_error *put_body_class(struct lb_html *page)
{
	lb_html_put(page, "%s", lb_html_is_empty(page) ? "empty" : "");
	return NULL;
}

static struct lb_error *write_part(struct lb_html *page, const char *name)
{
	static const struct {
		const char *name;
		lb_html_part *write;
	} parts[] = {
		{"title" PART_CLOSE, lb_html_title},
		{"class" PART_CLOSE, put_body_class},
		{"facts" PART_CLOSE, lb_html_facts},
		{"findings" PART_CLOSE, lb_html_findings},
		{"warnings" PART_CLOSE, lb_html_warnings},
		{"rows" PART_CLOSE, lb_html_rows},
		{"window" PART_CLOSE, lb_html_window},
		{"table" PART_CLOSE, lb_html_table},
		{"mappings" PART_CLOSE, lb_html_mappings},
		{"data" PART_CLOSE, lb_html_data},
	};

	for (size_t i = 0; i < LB_COUNT(parts); i++)
		if (lb_starts_with(name, parts[i].name))
			return parts[i].write(page);
	return lb_error_new("the page's template has an unknown part: %.20s", name);
}

static struct lb_error *fill_template(struct lb_html *page)
{
	const char *rest = (const char *)lb_html_template;

	for (const char *part; (part = strstr(rest, PART_OPEN));) {
		lb_buffer_put(page->html, rest, part - rest);
		LB_TRY(write_part(page, part + strlen(PART_OPEN)));
		rest = strstr(part, PART_CLOSE) + strlen(PART_CLOSE);
	}
	lb_buffer_put(page->html, rest, strlen(rest));
	return page->html->failed ? lb_error_no_memory() : NULL;
}

static void release_page(struct lb_html *page)
{
	lb_timeline_release(&page->timeline);
	lb_vector_release(&page->rows);
	lb_map_release(&page->row_of_container);
}

struct lb_error *lb_html_write(struct lb_input *input, uint32_t streams,
			       const struct lb_explanation *explanation, struct lb_buffer *html)
{
	LB_CLEANUP(release_page)
	struct lb_html page = {
		.input = input,
		.catalog = lb_input_catalog(input),
		.meta = lb_input_meta(input),
		.explanation = explanation,
		.streams = streams,
		.html = html,
	};

	LB_TRY(lb_timeline_load(&page.timeline, input, streams | LB_STREAM_BIT(LB_STREAM_GAP)));
	LB_TRY(arrange_rows(&page));
	choose_opening(&page);
	return fill_template(&page);
}
