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
		if (stream == LB_STREAM_CPU)
			row->samples += lb_html_count(series, i);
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
	return (lb_stream_schemas[stream].uses & LB_USE_HTML || stream == LB_STREAM_MEMORY) &&
	       lb_stream_has(stream, LB_COL_STACK) && html->timeline.streams[stream].count;
}

static bool has_trigger(const struct lb_html *html)
{
	return html->meta->trigger.kind &&
	       lb_range_holds(lb_input_range(html->input), html->meta->trigger.time);
}

/* The time since the last sums. A table of a whole day would mean reading it again. */
static struct lb_range latest_time(const struct lb_html *html)
{
	const lb_html_ranges *summed = &html->resolution.summed;
	uint64_t end = lb_input_range(html->input).until;
	uint64_t since = summed->items[summed->count - 1].until;

	return (struct lb_range){since < end ? since : lb_sub_or_zero(end, html->resolution.step),
				 end};
}

/* A long record opens on all its time, unless somebody has pointed at a moment. */
static void choose_opening(struct lb_html *html, struct lb_range focus)
{
	const struct lb_explanation *explanation = html->explanation;
	struct lb_range asked = lb_input_asked_range(html->input);
	bool is_long = html->resolution.summed.count, has_focus = focus.since <= focus.until;

	html->has_window = explanation->findings.count || is_long || has_focus;
	html->opens_on_window = is_long ? has_focus || has_trigger(html) : html->has_window;
	if (html->opens_on_window || explanation->findings.count)
		html->window = lb_selected_part(asked, explanation->window);
	else
		html->window = is_long ? latest_time(html) : asked;
	for (enum lb_stream stream = LB_STREAM_COUNT; stream--;)
		if (has_functions(html, stream))
			html->stream = stream;
	if (explanation->findings.count && html->opens_on_window &&
	    has_functions(html, explanation->findings.items[0].stream))
		html->stream = explanation->findings.items[0].stream;
}

static bool add_moment(const struct lb_html *html, lb_html_ranges *moments, struct lb_range range)
{
	return lb_vector_push(moments, lb_selected_part(lb_input_range(html->input), range));
}

static struct lb_error *load(struct lb_html *html, const struct lb_html_request *request)
{
	LB_CLEANUP(lb_vector_release) lb_html_ranges moments = {0};
	uint64_t trigger = html->meta->trigger.time, end = lb_input_range(html->input).until;
	bool has_focus = request->focus.since <= request->focus.until;
	bool ok = add_moment(html, &moments,
			     has_focus ? request->focus : (struct lb_range){end, end});

	if (has_trigger(html))
		ok &= add_moment(html, &moments, (struct lb_range){trigger, trigger});
	lb_vector_for_each(finding, &html->explanation->findings)
		ok &= add_moment(html, &moments, finding->range);
	if (!ok)
		return lb_error_no_memory();
	return lb_html_load(html->input, html->streams,
			    &(struct lb_html_budget){request->rows, moments}, &html->timeline,
			    &html->resolution);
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
	lb_vector_release(&html->resolution.summed);
	lb_vector_release(&html->rows);
	lb_map_release(&html->row_of_container);
}

struct lb_error *lb_html_write(struct lb_input *input, const struct lb_html_request *request,
			       struct lb_buffer *out)
{
	LB_CLEANUP(release)
	struct lb_html html = {
		.input = input,
		.catalog = lb_input_catalog(input),
		.meta = lb_input_meta(input),
		.explanation = request->explanation,
		.streams = request->streams,
		.out = out,
	};

	LB_TRY(load(&html, request));
	LB_TRY(arrange_rows(&html));
	choose_opening(&html, request->focus);
	return fill_template(&html);
}
