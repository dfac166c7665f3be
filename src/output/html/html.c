/* Loads what the page shows, and fills in its template. */
#include "output/html/html.h"

#include "base/text.h"
#include "output/html/parts.h"

#define PART_OPEN "<!--@"
#define PART_CLOSE "-->"

static struct lb_html_row *row_of(struct lb_html *html, lb_id container)
{
	size_t known = lb_map_get(&html->row_of_container, container);
	struct lb_html_row row = {container, .rank = SIZE_MAX, .arrival = html->rows.count};

	if (known)
		return &html->rows.items[known - 1];
	if (!lb_vector_push(&html->rows, row) ||
	    !lb_map_put(&html->row_of_container, container, html->rows.count))
		return NULL;
	return &html->rows.items[row.arrival];
}

static struct lb_error *add_rows(struct lb_html *html, enum lb_stream stream)
{
	const struct lb_series *series = &html->timeline.streams[stream];

	for (size_t i = 0; i < series->count; i++) {
		lb_id task = lb_series_get(series, i, LB_COL_TASK);
		struct lb_html_row *row = row_of(html, lb_get_task(html->catalog, task)->container);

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
static struct lb_error *arrange_rows(struct lb_html *html)
{
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (stream != LB_STREAM_GAP)
			LB_TRY(add_rows(html, stream));
	for (size_t rank = html->explanation->findings.count; rank--;) {
		lb_id container = html->explanation->findings.items[rank].container;
		size_t known = lb_map_get(&html->row_of_container, container);

		if (known)
			html->rows.items[known - 1].rank = rank;
	}
	lb_vector_sort(&html->rows, compare_rows);
	for (size_t i = 0; i < html->rows.count; i++)
		if (!lb_map_put(&html->row_of_container, html->rows.items[i].container, i + 1))
			return lb_error_no_memory();
	return NULL;
}

static bool has_functions(const struct lb_html *html, enum lb_stream stream)
{
	return lb_stream_schemas[stream].uses & LB_USE_HTML &&
	       lb_stream_has(stream, LB_COL_STACK) && html->timeline.streams[stream].count;
}

static void choose_opening(struct lb_html *html)
{
	const struct lb_explanation *explanation = html->explanation;
	struct lb_range asked = lb_input_asked_range(html->input);

	html->window = asked;
	for (enum lb_stream stream = LB_STREAM_COUNT; stream--;)
		if (has_functions(html, stream))
			html->stream = stream;
	if (!explanation->findings.count)
		return;
	html->window.since = LB_MIN(LB_MAX(explanation->window.since, asked.since), asked.until);
	html->window.until = LB_MAX(LB_MIN(explanation->window.until, asked.until), asked.since);
	if (has_functions(html, explanation->findings.items[0].stream))
		html->stream = explanation->findings.items[0].stream;
}

static struct lb_error *put_body_class(struct lb_html *html)
{
	lb_html_put(html, "%s", html->rows.count ? "" : "empty");
	return NULL;
}

static struct lb_error *write_part(struct lb_html *html, const char *name)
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
			return parts[i].write(html);
	return lb_error_new("the page's template has an unknown part: %.20s", name);
}

static struct lb_error *fill_template(struct lb_html *html)
{
	const char *rest = (const char *)lb_html_template;

	for (const char *part; (part = strstr(rest, PART_OPEN));) {
		lb_buffer_put(html->out, rest, part - rest);
		LB_TRY(write_part(html, part + strlen(PART_OPEN)));
		rest = strstr(part, PART_CLOSE) + strlen(PART_CLOSE);
	}
	lb_buffer_put(html->out, rest, strlen(rest));
	return html->out->failed ? lb_error_no_memory() : NULL;
}

static void release(struct lb_html *html)
{
	lb_timeline_release(&html->timeline);
	lb_vector_release(&html->rows);
	lb_map_release(&html->row_of_container);
}

struct lb_error *lb_html_write(struct lb_input *input, uint32_t streams,
			       const struct lb_explanation *explanation, struct lb_buffer *out)
{
	LB_CLEANUP(release)
	struct lb_html html = {
		.input = input,
		.catalog = lb_input_catalog(input),
		.meta = lb_input_meta(input),
		.explanation = explanation,
		.streams = streams,
		.out = out,
	};

	LB_TRY(lb_input_load(input, streams | LB_GAP_BIT, &html.timeline));
	LB_TRY(arrange_rows(&html));
	choose_opening(&html);
	return fill_template(&html);
}
