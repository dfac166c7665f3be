/* The tables that are there before any script runs. They come from the same sums as a report. */
#include "analyze/page_sizes/reason.h"
#include "analyze/profile.h"
#include "analyze/waits/summary.h"
#include "base/text.h"
#include "output/html/parts.h"

#define MAX_ROWS 100
#define NUMBER "<td class=\"number\">%s</td>"
#define NAME "<td class=\"name\">%s</td>"
#define ASIDE "<td class=\"aside\">%s</td>"

static struct lb_short_text percent(struct lb_amount part, struct lb_amount whole)
{
	struct lb_short_text result;

	snprintf(result.text, sizeof(result.text), "%.1f%%", lb_amount_percent(part, whole));
	return result;
}

static int most_self_first(const void *left, const void *right)
{
	const struct lb_profile_row *a = left, *b = right;

	return lb_amount_compare(a->self, b->self)
		       ?: lb_amount_compare(a->total, b->total)
				  ?: LB_COMPARE(a->frame_group, b->frame_group);
}

static struct lb_error *put_functions(struct lb_html *html, struct lb_grouping *grouping)
{
	LB_CLEANUP(lb_profile_release) struct lb_profile profile = {grouping};
	LB_CLEANUP(lb_vector_release) lb_profile_rows rows = {0};
	bool is_memory = html->stream == LB_STREAM_MEMORY;

	LB_TRY(lb_profile_load(&profile, html->input, html->stream));
	LB_TRY(lb_profile_finish(&profile));
	LB_TRY(lb_profile_flatten(&profile, &rows));
	lb_vector_sort(&rows, most_self_first);
	rows.count = LB_MIN(rows.count, MAX_ROWS);
	lb_html_put(html,
		    "<thead><tr><th>Function<th class=\"number\">Itself<th class=\"number\">"
		    "With calls<th class=\"number\">%s</thead><tbody>",
		    is_memory ? "Size" : "Samples");
	lb_vector_for_each(row, &rows)
		lb_html_put(html, "<tr>" NAME NUMBER NUMBER NUMBER "</tr>\n",
			    lb_group_label(grouping, row->frame_group, true),
			    percent(row->self, profile.all).text,
			    percent(row->total, profile.all).text,
			    is_memory ? lb_format_size(row->self.weight).text
				      : lb_format_count(row->self.events).text);
	lb_html_put(html, "</tbody>");
	return NULL;
}

static struct lb_error *load_waits(void *summary, struct lb_input *input)
{
	return lb_wait_summary_load(summary, input);
}

static struct lb_error *put_waits(struct lb_html *html, struct lb_grouping *grouping)
{
	LB_CLEANUP(lb_wait_summary_release) struct lb_wait_summary summary = {grouping};

	LB_TRY(lb_input_walk(html->input, (struct lb_visitor){load_waits, &summary}));
	lb_wait_summary_finish(&summary);
	summary.rows.count = LB_MIN(summary.rows.count, MAX_ROWS);
	lb_html_put(html, "<thead><tr><th>Function<th class=\"number\">Longest<th class=\"number\">"
			  "In all<th class=\"number\">Waits<th></thead><tbody>");
	lb_vector_for_each(row, &summary.rows)
		lb_html_put(html, "<tr>" NAME NUMBER NUMBER NUMBER ASIDE "</tr>\n",
			    row->place.function ? lb_get_string(html->catalog, row->place.function)
						: LB_HTML_NO_FUNCTION,
			    lb_format_duration(row->longest).text,
			    lb_format_duration(row->total).text, lb_format_count(row->count).text,
			    row->place.usual ? "usual" : "");
	lb_html_put(html, "</tbody>");
	return NULL;
}

static struct lb_error *put_table(struct lb_html *html)
{
	LB_CLEANUP(lb_grouping_release) struct lb_grouping grouping = {0};

	LB_TRY(lb_grouping_add_keys(&grouping, html->stream, "function"));
	return html->stream == LB_STREAM_WAIT ? put_waits(html, &grouping)
					      : put_functions(html, &grouping);
}

struct lb_error *lb_html_table(struct lb_html *html)
{
	const struct lb_filter *whole = lb_input_filter(html->input);
	struct lb_filter window = *whole;

	if (!html->timeline.streams[html->stream].count)
		return NULL;
	if (!html->has_window)
		return put_table(html);
	window.since = (struct lb_moment){LB_MOMENT_MONOTONIC, html->window.since};
	window.until = (struct lb_moment){LB_MOMENT_MONOTONIC, html->window.until};

	LB_OWNED(lb_error) error = lb_input_select(html->input, &window) ?: put_table(html);

	LB_TRY(lb_input_select(html->input, whole));
	return LB_STEAL(error);
}

static void put_mapping(struct lb_html *html, const struct lb_page_usage *usage)
{
	const struct lb_task *task = lb_get_task(html->catalog, usage->task);
	const struct lb_page_reason *reason = lb_page_reason(usage, html->meta);
	const char *about = usage->is_estimate ? "about " : "";
	struct lb_amount huge = {.weight = usage->huge_bytes}, all = huge;

	lb_amount_add(&all, (struct lb_amount){.weight = usage->small_bytes});
	lb_html_put(html, "<li><p><b>%s</b> in %s: <code>%s</code></p>",
		    lb_get_string(html->catalog, task->process_name ?: task->comm),
		    lb_container_list_name(lb_input_containers(html->input), task->container),
		    lb_get_string(html->catalog, usage->mapping));
	lb_html_put(html, "<div class=\"split\"><i style=\"width:%s\"></i></div>",
		    percent(huge, all).text);
	lb_html_put(html,
		    "<p><span class=\"huge\">%s%s on huge pages</span>, "
		    "<span class=\"small\">%s%s on small pages</span>",
		    usage->huge_bytes ? about : "", lb_format_size(usage->huge_bytes).text, about,
		    lb_format_size(usage->small_bytes).text);
	if (usage->touchers[0].function)
		lb_html_put(html, ", first touched by <code>%s</code>",
			    lb_get_string(html->catalog, usage->touchers[0].function));
	lb_html_put(html, "</p>");
	if (reason)
		lb_html_put(html, "<p class=\"detail\">%s %s</p>", reason->cause, reason->remedy);
	lb_html_put(html, "</li>\n");
}

struct lb_error *lb_html_mappings(struct lb_html *html)
{
	LB_CLEANUP(lb_vector_release) lb_page_usages usages = {0};
	uint32_t telling = LB_STREAM_BIT(LB_STREAM_FAULT) | LB_STREAM_BIT(LB_STREAM_REGION);
	const char *none = "No large mapping was seen in use.";

	if (html->meta->streams && !(html->meta->streams & telling))
		none = "Mappings were not recorded.";
	if (!(html->streams & telling))
		none = "Mappings were left out by --stream.";
	else
		LB_TRY(lb_page_usages_load(html->input, &usages));
	lb_vector_sort(&usages, lb_page_usage_compare);
	for (size_t i = 0; i < LB_MIN(usages.count, MAX_ROWS); i++)
		put_mapping(html, &usages.items[i]);
	if (usages.count > MAX_ROWS)
		lb_html_put(html, "<li class=\"detail\">%s more: lookback report --huge-pages</li>",
			    lb_format_count(usages.count - MAX_ROWS).text);
	if (!usages.count)
		lb_html_put(html, "<li class=\"detail\">%s</li>", none);
	return NULL;
}
