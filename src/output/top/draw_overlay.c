/* The texts that take the table's place: the help, an explanation, the warnings, or one row. */
#include <ctype.h>

#include "base/text.h"
#include "output/top/cell.h"
#include "output/top/draw.h"

static const char keys[] =
	"Time\n"
	"  ← →  T t    one interval back, on      + -    a longer, shorter interval\n"
	"  [ ]         a minute back, on          { }    an hour back, on\n"
	"  g           go to: 3:12am, 10m ago     b      the beginning\n"
	"  n           now, and follow it         Space  pause, follow\n"
	"Rows\n"
	"  ↑ ↓  k j    move; also PgUp, PgDn, Home and End\n"
	"  Enter       open a container           Esc    back; clear the filter\n"
	"  Tab  1-8    its processes, threads, functions, unusual waits, memory, ...\n"
	"  s S  > <    sort by another column     r      reverse the order\n"
	"  /           filter by any text         i      all of this row, uncut\n"
	"Other\n"
	"  e           explain this moment        w      warnings about it\n"
	"  ?           this help                  q      quit\n"
	"Marks\n"
	"  off         was not recorded           ?      events were lost; w says why\n"
	"  -           has no value               ·      a time that is unknown\n"
	"  ~           from the few samples that thinning left; + takes in more\n"
	"Columns\n";

static void put_help(struct lb_buffer *out)
{
	lb_buffer_printf(out, "%s", keys);
	lb_top_for_each_column(column, LB_TAB_CONTAINERS) if (lb_top_columns[*column].help)
		lb_buffer_printf(out, "  %-11s %s\n", lb_top_columns[*column].title,
				 lb_top_columns[*column].help);
}

static void put_row(struct lb_buffer *out, const struct lb_top_view *view)
{
	const struct lb_top_row *row = lb_top_view_selection(view);

	lb_top_for_each_column(column, view->question.tab)
	{
		if (!row)
			break;
		lb_buffer_printf(out, "  %-11s ", lb_top_columns[*column].title);
		lb_top_put_cell(out, &view->page, row, *column);
		lb_buffer_printf(out, "\n");
	}
}

static void put_text(struct lb_buffer *out, struct lb_top_view *view)
{
	if (view->overlay == LB_OVERLAY_HELP)
		put_help(out);
	else if (view->overlay == LB_OVERLAY_ROW)
		put_row(out, view);
	else if (view->overlay == LB_OVERLAY_WARNINGS)
		lb_buffer_printf(out, "%s",
				 view->warnings.size ? lb_buffer_text(&view->warnings)
						     : "No warning about this time.");
	else
		lb_buffer_printf(out, "%s",
				 view->is_explaining ? "Explaining…"
						     : lb_buffer_text(&view->explanation));
}

/* The bytes of `text` that fit in `width`: whole words if those fill half, and never none. */
static size_t fitting_bytes(const struct lb_screen *screen, const char *text, int width)
{
	size_t taken = 0, words = 0;

	while (text[taken] && text[taken] != '\n') {
		char character[8] = "";
		size_t length = lb_utf8_decode(text + taken, &(uint32_t){0}) ?: 1;

		words = text[taken] == ' ' && taken > (size_t)width ? taken : words;
		memcpy(character, text + taken, length);
		width -= lb_screen_measure(screen, character);
		if (width < 0 && taken)
			return words ?: taken;
		taken += length;
	}
	return taken;
}

/* Draws those of its lines that fall from `top` to `end`, and counts them all. */
static int draw_wrapped(struct lb_screen *screen, char *text, int y, int top, int end,
			bool has_headings)
{
	int width = lb_screen_width(screen), first = y;

	for (; *text; text += *text == '\n') {
		int margin = strspn(text, " "), indent = 0;
		bool is_heading = !margin && (has_headings || isdigit((uint8_t)*text));

		do {
			size_t length = fitting_bytes(screen, text, width - indent);
			char next = text[length];

			text[length] = '\0';
			if (y >= top && y < end)
				lb_screen_put(screen, y, indent, width,
					      is_heading ? LB_STYLE_BOLD : 0, text);
			text[length] = next;
			text += length + (next == ' ');
			indent = LB_MIN(LB_MAX(margin, 3), width / 2);
			y++;
		} while (*text && *text != '\n');
	}
	return y - first;
}

void lb_top_draw_overlay(struct lb_screen *screen, struct lb_top_view *view, int y, int end)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};

	put_text(&text, view);
	if (!*lb_buffer_text(&text))
		return;

	size_t lines = draw_wrapped(screen, (char *)text.bytes, 0, 0, 0, false);

	view->page_length = LB_MAX(end - y, 1);
	view->overlay_line = LB_MIN(view->overlay_line, lb_sub_or_zero(lines, view->page_length));
	draw_wrapped(screen, (char *)text.bytes, y - view->overlay_line, y, end,
		     view->overlay == LB_OVERLAY_HELP);
	if (view->overlay_line + view->page_length < lines)
		lb_screen_put(screen, end, 0, lb_screen_width(screen), LB_STYLE_DIM, "↓ more");
}
