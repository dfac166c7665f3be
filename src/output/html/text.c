/* The page's sentences and labels. */
#include "base/text.h"
#include "output/html/parts.h"

struct lb_error *lb_html_title(struct lb_html *html)
{
	const struct lb_members *files = lb_input_members(html->input);
	const char *title = lb_base_name(lb_input_name(html->input));

	if (files->files.directory || lb_members_are_several(files))
		title = lb_meta_get(html->meta, "host") ?: title;
	if (files->has_extracts && html->rows.count)
		title = lb_container_list_name(lb_input_containers(html->input),
					       html->rows.items[0].container);
	lb_html_put(html, "%s", title);
	return NULL;
}

static void put_range(struct lb_html *html, struct lb_range range, int decimals)
{
	lb_html_put(html, "%s to %s (%s)", lb_format_time(html->meta, range.since, decimals).text,
		    lb_format_time(html->meta, range.until, decimals).text,
		    lb_format_duration(range.until - range.since).text);
}

struct lb_error *lb_html_facts(struct lb_html *html)
{
	struct lb_range range = lb_input_range(html->input);
	const char *host = lb_meta_get(html->meta, "host");

	if (host)
		lb_html_put(html, "<span>on %s</span>", host);
	lb_html_put(html, "<span>%s</span>", lb_format_duration(range.until - range.since).text);
	if (html->meta->clock.count)
		lb_html_put(html, "<span>from %s</span>",
			    lb_format_date(html->meta, range.since, 0).text);
	if (lb_filter_is_about_tasks(lb_input_filter(html->input)))
		lb_html_put(html, "<span>filtered</span>");
	return NULL;
}

struct lb_error *lb_html_window(struct lb_html *html)
{
	if (html->explanation->findings.count)
		put_range(html, html->window, 3);
	else
		lb_html_put(html, "The whole recording");
	return NULL;
}

static const char *kind_in_words(enum lb_finding_kind kind)
{
	static const char *const words[] = {
		[LB_FINDING_CPU] = "CPU",
		[LB_FINDING_WAIT] = "Stall",
		[LB_FINDING_CONTENTION] = "Fight for a CPU",
		[LB_FINDING_THROTTLING] = "CPU limit",
		[LB_FINDING_FAULTS] = "Page faults",
		[LB_FINDING_SPAN] = "Slow span",
		[LB_FINDING_RDMA] = "RDMA errors",
		[LB_FINDING_MEMORY] = "Memory",
		[LB_FINDING_DISK] = "Disk",
		[LB_FINDING_NETWORK] = "Network",
		[LB_FINDING_PROCESS] = "Processes",
		[LB_FINDING_GC] = "Garbage collection",
	};

	return (size_t)kind < LB_COUNT(words) ? words[kind] : "Finding";
}

static struct lb_error *put_finding(struct lb_html *html, const struct lb_finding *finding)
{
	LB_AUTOFREE char *detail = strdup(finding->detail);
	char *rest = NULL;

	if (!detail)
		return lb_error_no_memory();
	lb_html_put(html, "<li class=\"finding\"><p class=\"kind\">%s</p>",
		    kind_in_words(finding->kind));
	lb_html_put(html, "<p class=\"summary\">%s</p>", finding->summary);
	for (char *line = strtok_r(detail, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		lb_html_put(html, "<p class=\"detail\">%s</p>", line);
	lb_html_put(html, "<button class=\"show needs-script\">Show me</button></li>\n");
	return NULL;
}

static void put_no_findings(struct lb_html *html)
{
	const char *verdict = "Nothing stands out.";
	const char *advice =
		"If you know when the trouble was, drag over that time to see what ran "
		"and what waited.";

	if (!html->rows.count) {
		verdict = "There are no events to show.";
		advice = "The recording is empty, or the filter matched nothing in it. "
			 "\"lookback info\" tells what it holds.";
	}
	lb_html_put(html, "<div class=\"calm\"><p class=\"summary\">%s</p>", verdict);
	lb_html_put(html, "<p class=\"detail\">%s</p></div>", advice);
}

struct lb_error *lb_html_findings(struct lb_html *html)
{
	const struct lb_trigger_info *trigger = &html->meta->trigger;

	if (trigger->kind)
		lb_html_put(html, "<p class=\"cause\"><b>Triggered at %s:</b> %s</p>",
			    lb_format_time(html->meta, trigger->time, 1).text,
			    trigger->text ?: trigger->kind);
	if (!html->explanation->findings.count) {
		put_no_findings(html);
		return NULL;
	}
	lb_html_put(html, "<p class=\"when\">");
	put_range(html, html->explanation->window, 1);
	lb_html_put(html, "</p><ol>");
	lb_vector_for_each(finding, &html->explanation->findings)
		LB_TRY(put_finding(html, finding));
	lb_html_put(html, "</ol>");
	return NULL;
}

struct lb_error *lb_html_warnings(struct lb_html *html)
{
	const struct lb_notes *lists[] = {&html->explanation->caveats, lb_input_notes(html->input),
					  &html->meta->notes};

	for (size_t i = 0; i < LB_COUNT(lists); i++)
		lb_vector_for_each(note, &lists[i]->list)
			lb_html_put(html, "<li>%s</li>", note->text);
	return NULL;
}

struct lb_error *lb_html_rows(struct lb_html *html)
{
	lb_vector_for_each(row, &html->rows) {
		const char *name =
			lb_container_list_name(lb_input_containers(html->input), row->container);

		lb_html_put(html,
			    "<div class=\"group\"><div class=\"lane\"><div class=\"label\">"
			    "<button class=\"twisty\" aria-expanded=\"false\" "
			    "aria-label=\"Threads and counters of %s\"></button>"
			    "<button class=\"name\" title=\"%s\">%s</button></div>"
			    "<canvas></canvas></div><div class=\"inside\" hidden></div></div>\n",
			    name, name, name);
	}
	return NULL;
}
