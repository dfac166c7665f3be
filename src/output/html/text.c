/* The page's sentences and labels. */
#include "base/text.h"
#include "output/html/parts.h"
#include "read/collection.h"

struct lb_error *lb_html_title(struct lb_html *page)
{
	const char *title = lb_base_name(lb_input_name(page->input));

	if (strcmp(title, LB_UNSAVED_EXTRACT) == 0 && page->rows.count)
		title = lb_container_list_name(lb_input_containers(page->input),
					       page->rows.items[0].container);
	lb_html_put(page, "%s", title);
	return NULL;
}

static void put_range(struct lb_html *page, struct lb_range range, int decimals)
{
	lb_html_put(page, "%s to %s (%s)", lb_format_time(page->meta, range.since, decimals).text,
		    lb_format_time(page->meta, range.until, decimals).text,
		    lb_format_duration(range.until - range.since).text);
}

struct lb_error *lb_html_facts(struct lb_html *page)
{
	struct lb_range range = lb_input_range(page->input);
	const char *host = lb_meta_get(page->meta, "host");

	if (host)
		lb_html_put(page, "<span>on %s</span>", host);
	lb_html_put(page, "<span>%s</span>", lb_format_duration(range.until - range.since).text);
	if (page->meta->clock.count)
		lb_html_put(page, "<span>from %s</span>",
			    lb_format_date(page->meta, range.since, 0).text);
	if (lb_filter_is_about_tasks(lb_input_filter(page->input)))
		lb_html_put(page, "<span>filtered</span>");
	return NULL;
}

struct lb_error *lb_html_window(struct lb_html *page)
{
	if (page->explanation->findings.count)
		put_range(page, page->window, 3);
	else
		lb_html_put(page, "The whole recording");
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
	};

	return (size_t)kind < LB_COUNT(words) ? words[kind] : "Finding";
}

static struct lb_error *put_finding(struct lb_html *page, const struct lb_finding *finding)
{
	LB_AUTOFREE char *detail = strdup(finding->detail);
	char *rest = NULL;

	if (!detail)
		return lb_error_no_memory();
	lb_html_put(page, "<li class=\"finding\"><p class=\"kind\">%s</p>",
		    kind_in_words(finding->kind));
	lb_html_put(page, "<p class=\"summary\">%s</p>", finding->summary);
	for (char *line = strtok_r(detail, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		lb_html_put(page, "<p class=\"detail\">%s</p>", line);
	lb_html_put(page, "<button class=\"show needs-script\">Show me</button></li>\n");
	return NULL;
}

static void put_no_findings(struct lb_html *page)
{
	const char *verdict = "Nothing stands out.";
	const char *advice =
		"If you know when the trouble was, drag over that time to see what ran "
		"and what waited.";

	if (lb_html_is_empty(page)) {
		verdict = "There are no events to show.";
		advice = "The recording is empty, or the filter matched nothing in it. "
			 "\"lookback info\" tells what it holds.";
	}
	lb_html_put(page, "<div class=\"calm\"><p class=\"summary\">%s</p>", verdict);
	lb_html_put(page, "<p class=\"detail\">%s</p></div>", advice);
}

struct lb_error *lb_html_findings(struct lb_html *page)
{
	const struct lb_trigger_info *trigger = &page->meta->trigger;

	if (trigger->kind)
		lb_html_put(page, "<p class=\"cause\"><b>Triggered at %s:</b> %s</p>",
			    lb_format_time(page->meta, trigger->time, 1).text,
			    trigger->text ?: trigger->kind);
	if (!page->explanation->findings.count) {
		put_no_findings(page);
		return NULL;
	}
	lb_html_put(page, "<p class=\"when\">");
	put_range(page, page->explanation->window, 1);
	lb_html_put(page, "</p><ol>");
	lb_vector_for_each(finding, &page->explanation->findings)
		LB_TRY(put_finding(page, finding));
	lb_html_put(page, "</ol>");
	return NULL;
}

struct lb_error *lb_html_warnings(struct lb_html *page)
{
	const struct lb_notes *lists[] = {&page->explanation->caveats, lb_input_notes(page->input),
					  &page->meta->notes};

	for (size_t i = 0; i < LB_COUNT(lists); i++)
		lb_vector_for_each(note, &lists[i]->list)
			lb_html_put(page, "<li>%s</li>", note->text);
	return NULL;
}

struct lb_error *lb_html_rows(struct lb_html *page)
{
	lb_vector_for_each(row, &page->rows) {
		const char *name =
			lb_container_list_name(lb_input_containers(page->input), row->container);

		lb_html_put(page,
			    "<div class=\"group\"><div class=\"lane\"><div class=\"label\">"
			    "<button class=\"twisty\" aria-expanded=\"false\" "
			    "aria-label=\"Threads and counters of %s\"></button>"
			    "<button class=\"name\" title=\"%s\">%s</button></div>"
			    "<canvas></canvas></div><div class=\"inside\" hidden></div></div>\n",
			    name, name, name);
	}
	return NULL;
}
