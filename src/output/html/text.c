/* The page's sentences and labels. */
#include <stdio.h>

#include "base/text.h"
#include "output/html/parts.h"

static const char *title_of(const struct lb_html *html)
{
	const struct lb_members *files = lb_input_members(html->input);
	const char *title = lb_base_name(lb_input_name(html->input));

	if (files->files.directory || lb_members_are_several(files))
		title = lb_meta_get(html->meta, "host") ?: title;
	if (files->has_extracts && html->rows.count)
		title = lb_container_list_name(lb_input_containers(html->input),
					       html->rows.items[0].container);
	return title;
}

struct lb_error *lb_html_title(struct lb_html *html)
{
	lb_html_put(html, "%s", title_of(html));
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

	lb_html_put(html, "%s", lb_format_duration(range.until - range.since).text);
	if (host && strcmp(host, title_of(html)) != 0)
		lb_html_put(html, " on <span>%s</span>", host);
	if (html->meta->clock.count)
		lb_html_put(html, " from <span>%s</span>",
			    lb_format_date(html->meta, range.since, 0).text);
	if (lb_filter_is_about_tasks(lb_input_filter(html->input)))
		lb_html_put(html, ", filtered");
	return NULL;
}

struct lb_error *lb_html_window(struct lb_html *html)
{
	if (html->has_window)
		put_range(html, html->window, 3);
	else
		lb_html_put(html, "The whole recording");
	return NULL;
}

/* For a reader without scripts. The script puts its own rows in their place. */
struct lb_error *lb_html_rows(struct lb_html *html)
{
	lb_vector_for_each(row, &html->rows) {
		const char *name =
			lb_container_list_name(lb_input_containers(html->input), row->container);
		char number[24];

		snprintf(number, sizeof(number), "%td", row - html->rows.items);
		lb_html_put(html, "<div class=\"group plain\" id=\"row%s\">%s</div>\n", number,
			    name);
	}
	return NULL;
}
