/* The pane of findings and warnings. viewer/src/findings.js makes it answer to clicks. */
#include <stdio.h>
#include <time.h>

#include "base/text.h"
#include "output/html/parts.h"

#define LONG_INCIDENT (5 * LB_MINUTE)
#define FEW_WARNINGS 2

static const char *kind_in_words(enum lb_finding_kind kind)
{
	static const char *const words[LB_FINDING_KIND_COUNT] = {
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

	return words[kind] ?: "Finding";
}

static struct lb_short_text digits(size_t number)
{
	struct lb_short_text result;

	snprintf(result.text, sizeof(result.text), "%zu", number);
	return result;
}

/* "Mon 2 Mar", as the timeline has it. Empty without a clock. */
static struct lb_short_text date_of(const struct lb_html *html, uint64_t time)
{
	struct lb_short_text date = {0};
	struct tm day = {0};

	if (strptime(lb_format_date(html->meta, time, 0).text, "%Y-%m-%d", &day))
		strftime(date.text, sizeof(date.text), "%a %-d %b", &day);
	return date;
}

/* Only if the page passes a midnight. */
static void put_date(struct lb_html *html, uint64_t time)
{
	struct lb_range all = lb_input_range(html->input);

	if (strcmp(date_of(html, all.since).text, date_of(html, all.until - 1).text) != 0)
		lb_html_put(html, "<small>%s</small> ", date_of(html, time).text);
}

static void put_when(struct lb_html *html, struct lb_range range)
{
	lb_html_put(html, "<span>%s to %s</span> <small>(%s)</small>",
		    lb_format_time(html->meta, range.since, 1).text,
		    lb_format_time(html->meta, range.until, 1).text,
		    lb_format_duration(lb_range_length(range)).text);
}

/* Without a script, each link leads to the container's row. */
static void put_chain(struct lb_html *html, const struct lb_chain *chain)
{
	if (chain->count < 2)
		return;
	lb_html_put(html, "<ol class=\"chain\" aria-label=\"From who suffered to the cause\">");
	for (size_t i = 0; i < chain->count; i++) {
		lb_id container = chain->containers[i];
		size_t row = lb_map_get(&html->row_of_container, container);
		const char *name =
			lb_container_list_name(lb_input_containers(html->input), container);

		if (row)
			lb_html_put(html, "<li><a href=\"#row%s\">%s</a>", digits(row - 1).text,
				    name);
		else
			lb_html_put(html, "<li><span>%s</span>", name);
		if (i == 0 || i + 1 == chain->count)
			lb_html_put(html, " <small>%s</small>", i ? "cause" : "suffered");
		lb_html_put(html, "</li>");
	}
	lb_html_put(html, "</ol>");
}

static struct lb_error *put_detail(struct lb_html *html, const char *text, bool is_open)
{
	LB_AUTOFREE char *detail = strdup(text);
	char *rest = NULL;

	if (!detail)
		return lb_error_no_memory();
	if (!*detail)
		return NULL;
	lb_html_put(html, "<details%s><summary>Evidence</summary>", is_open ? " open" : "");
	for (char *line = strtok_r(detail, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		lb_html_put(html, "<p class=\"detail\">%s</p>", line);
	lb_html_put(html, "</details>");
	return NULL;
}

static struct lb_error *put_finding(struct lb_html *html, const struct lb_finding *finding,
				    const struct lb_finding *lead, bool is_open)
{
	struct lb_short_text number = digits(finding - html->explanation->findings.items + 1);

	lb_html_put(html,
		    "<li class=\"finding\" value=\"%s\"><p class=\"kind\"><span>%s. %s%s</span>",
		    number.text, number.text, finding == lead ? "Likeliest cause: " : "",
		    kind_in_words(finding->kind));
	lb_html_put(html, "<button class=\"show needs-script\">Show me</button></p>");
	lb_html_put(html, "<p class=\"summary\">%s</p>", finding->summary);
	if (finding->range.since != lead->range.since ||
	    finding->range.until != lead->range.until) {
		lb_html_put(html, "<p class=\"when\">");
		put_when(html, finding->range);
		lb_html_put(html, "</p>");
	}
	put_chain(html, &finding->chain);
	LB_TRY(put_detail(html, finding->detail, is_open));
	lb_html_put(html, "</li>\n");
	return NULL;
}

/* What goes on for hours does not make one incident of all that happens meanwhile. */
static bool is_same_incident(struct lb_range a, struct lb_range b)
{
	uint64_t shorter = LB_MIN(lb_range_length(a), lb_range_length(b));

	return a.since <= b.until && b.since <= a.until && lb_range_overlap(a, b) >= shorter / 2 &&
	       lb_range_length(lb_range_join(a, b)) <= LB_MAX(LONG_INCIDENT, 2 * shorter);
}

/* Each incident is led by its most harmful finding. */
static struct lb_error *put_incidents(struct lb_html *html)
{
	const struct lb_finding *findings = html->explanation->findings.items;
	size_t count = html->explanation->findings.count, incidents = 0;
	LB_AUTOFREE size_t *leads = calloc(count, sizeof(*leads));

	if (!leads)
		return lb_error_no_memory();
	for (size_t i = 0; i < count; i++) {
		size_t lead = 0;

		while (lead < i && (leads[lead] != lead ||
				    !is_same_incident(findings[lead].range, findings[i].range)))
			lead++;
		leads[i] = lead;
		incidents += lead == i;
	}
	if (incidents > 1)
		lb_html_put(html, "<p class=\"hint\">%s incidents, the worst first.</p>",
			    digits(incidents).text);
	for (size_t lead = 0; lead < count; lead++) {
		if (leads[lead] != lead)
			continue;
		lb_html_put(html, "<section class=\"incident\"><h3 class=\"when\">");
		put_date(html, findings[lead].range.since);
		put_when(html, findings[lead].range);
		lb_html_put(html, "</h3><ol>");
		for (size_t i = lead; i < count; i++)
			if (leads[i] == lead)
				LB_TRY(put_finding(html, &findings[i], &findings[lead],
						   count == 1));
		lb_html_put(html, "</ol></section>");
	}
	return NULL;
}

/* Where there are no events, the warnings say why. */
static void put_no_findings(struct lb_html *html)
{
	lb_html_put(html, "<div class=\"calm\"><p class=\"summary\">%s</p>",
		    html->rows.count ? "Nothing stands out." : "There are no events to show.");
	if (html->rows.count)
		lb_html_put(html, "<p class=\"detail\">If you know when the trouble was, drag over "
				  "that time to see what ran and what waited.</p>");
	lb_html_put(html, "</div>");
}

struct lb_error *lb_html_findings(struct lb_html *html)
{
	const struct lb_trigger_info *trigger = &html->meta->trigger;

	if (trigger->kind)
		lb_html_put(html, "<p class=\"cause\"><b>Triggered at %s:</b> %s</p>",
			    lb_format_time(html->meta, trigger->time, 1).text,
			    trigger->text && *trigger->text ? trigger->text : trigger->kind);
	if (html->explanation->findings.count)
		return put_incidents(html);
	put_no_findings(html);
	return NULL;
}

/* The input may have passed on a file's own note, after the file's name. */
static bool add_warning(lb_text_list *warnings, const char *text)
{
	size_t length = strlen(text);

	lb_vector_for_each(known, warnings)
		if (lb_ends_with(*known, text) &&
		    (strlen(*known) == length || (*known)[strlen(*known) - length - 1] == ' '))
			return true;
	return lb_vector_push(warnings, text);
}

struct lb_error *lb_html_warnings(struct lb_html *html)
{
	LB_CLEANUP(lb_vector_release) lb_text_list warnings = {0};
	bool ok = true;

	/* The input's notes tell of the same losses, and for all the page's time. */
	lb_vector_for_each(note, &html->explanation->caveats.list)
		if (note->type != LB_NOTE_SOURCE && html->rows.count)
			ok &= add_warning(&warnings, note->text);
	lb_vector_for_each(note, &lb_input_notes(html->input)->list)
		ok &= add_warning(&warnings, note->text);
	lb_vector_for_each(note, &html->meta->notes.list)
		ok &= add_warning(&warnings, note->text);
	if (!ok)
		return lb_error_no_memory();
	if (!warnings.count)
		return NULL;
	lb_html_put(html, "<details id=\"warnings\"%s><summary>%s warning%s</summary><ul>",
		    warnings.count <= FEW_WARNINGS || !html->rows.count ? " open" : "",
		    digits(warnings.count).text, warnings.count == 1 ? "" : "s");
	lb_vector_for_each(text, &warnings)
		lb_html_put(html, "<li>%s</li>", *text);
	lb_html_put(html, "</ul></details>");
	return NULL;
}
