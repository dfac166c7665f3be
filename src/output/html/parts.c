#include "output/html/parts.h"

#include <stdarg.h>

#include "base/text.h"

static void put_escaped(struct lb_buffer *out, const char *text)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer printable = {0};

	lb_put_printable(&printable, text);
	for (const char *next = lb_buffer_text(&printable); *next; next++) {
		if (strchr("<>&\"'", *next))
			lb_buffer_printf(out, "&#%d;", *next);
		else
			lb_buffer_put(out, next, 1);
	}
	out->failed |= printable.failed;
}

void lb_html_put(struct lb_html *html, const char *markup, ...)
{
	va_list texts;

	va_start(texts, markup);
	for (const char *slot; (slot = strstr(markup, "%s")); markup = slot + 2) {
		lb_buffer_put(html->out, markup, slot - markup);
		put_escaped(html->out, va_arg(texts, const char *));
	}
	va_end(texts);
	lb_buffer_put(html->out, markup, strlen(markup));
}

void lb_html_json_text(struct lb_json *json, const char *text)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer printable = {0};

	lb_put_printable(&printable, text);
	lb_json_string(json, lb_buffer_text(&printable));
	json->text.failed |= printable.failed;
}

void lb_html_json_time(const struct lb_html *html, struct lb_json *json, uint64_t time)
{
	lb_json_signed(json, (int64_t)(time - html->meta->covered.since));
}

void lb_html_json_range(const struct lb_html *html, struct lb_json *json, struct lb_range range)
{
	lb_json_begin_object(json);
	lb_html_json_time(html, lb_json_key(json, "since"), range.since);
	lb_html_json_time(html, lb_json_key(json, "until"), range.until);
	lb_json_end_object(json);
}
