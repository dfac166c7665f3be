/* The lines above and below the table. */
#include "output/top/draw.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/top/cell.h"

#define LINES_ABOVE 2
#define LINES_BELOW 3
#define SHORTEST_RULER 8
#define LONGEST_RULER 60

/* A line that is written from left to right. */
struct pen {
	struct lb_screen *screen;
	int y, x;
};

static int room(const struct pen *pen)
{
	return lb_screen_width(pen->screen) - pen->x;
}

static void LB_PRINTF(3, 4) write_text(struct pen *pen, unsigned style, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	pen->x = lb_screen_put(pen->screen, pen->y, pen->x, room(pen), style, text);
}

static void write_state(struct pen *pen, const struct lb_top_view *view, uint64_t until)
{
	const struct lb_top_heading *heading = &view->page.heading;
	uint64_t behind = lb_sub_or_zero(heading->reach.until, until);
	/* Whole seconds, since that is what the clock beside it shows. */
	struct lb_short_text distance =
		lb_format_duration(behind > LB_SECOND ? behind / LB_SECOND * LB_SECOND : behind);

	if (view->time.kind == LB_TOP_AT_END && view->has_recorder)
		write_text(pen, LB_STYLE_ACCENT | LB_STYLE_REVERSE, " LIVE ");
	else if (view->has_recorder)
		write_text(pen, LB_STYLE_WARNING | LB_STYLE_REVERSE, " PAUSED ");
	else
		write_text(pen, LB_STYLE_DIM, behind ? "%s before the end" : "the end%.0s",
			   distance.text);
	if (view->is_reading)
		write_text(pen, LB_STYLE_WARNING, "  reading…");
}

static void draw_title(struct pen pen, const struct lb_top_view *view)
{
	const struct lb_top_heading *heading = &view->page.heading;
	struct lb_range range = lb_top_view_range(view);
	int decimals = view->question.interval < LB_SECOND;
	struct lb_short_text date = lb_top_format_time(heading, range.until, 0, true);
	const char *host = lb_top_text(&view->page, heading->host);

	if (heading->has_wall_clock)
		write_text(&pen, LB_STYLE_PLAIN, "%.10s ", date.text);
	write_text(&pen, LB_STYLE_BOLD, "%s to ",
		   lb_top_format_time(heading, range.since, decimals, false).text);
	write_text(&pen, LB_STYLE_BOLD, "%s",
		   lb_top_format_time(heading, range.until, decimals, false).text);
	write_text(&pen, LB_STYLE_PLAIN, " (%s)  ",
		   lb_format_duration(view->question.interval).text);
	write_state(&pen, view, range.until);
	if (!host)
		return;

	int spare = room(&pen) - lb_screen_measure(pen.screen, host);

	pen.x += LB_MAX(spare, 2);
	write_text(&pen, LB_STYLE_PLAIN, "%s", host);
}

/* Where the interval lies in the whole record. */
static void write_ruler(struct pen *pen, const struct lb_top_view *view)
{
	struct lb_range reach = view->page.heading.reach;
	struct lb_short_text span = lb_format_duration(lb_range_length(reach));
	int width = LB_MIN(room(pen) - (int)sizeof("  99.9 min "), LONGEST_RULER);
	double share = (double)lb_sub_or_zero(lb_top_view_range(view).until, reach.since) /
		       LB_MAX(lb_range_length(reach), 1);
	int mark = lround(fmin(share, 1) * (width - 1));

	if (width < SHORTEST_RULER)
		return;
	pen->x += room(pen) - width - 1 - lb_screen_measure(pen->screen, span.text);
	write_text(pen, LB_STYLE_DIM, "%s ", span.text);
	for (int i = 0; i < width; i++)
		write_text(pen, i == mark ? LB_STYLE_ACCENT : LB_STYLE_DIM, i == mark ? "●" : "─");
}

static void draw_totals(struct pen pen, const struct lb_top_view *view)
{
	size_t containers = 0;
	double cpu = NAN;

	lb_vector_for_each(row, &view->page.rows) {
		containers += row->name != 0;
		if (!isnan(row->cells[LB_TOP_CPU].number))
			cpu = fmax(cpu, 0) + row->cells[LB_TOP_CPU].number;
	}
	if (lb_top_view_has_table(view) && view->page.heading.recorded) {
		write_text(&pen, LB_STYLE_PLAIN, "%zu container%s", containers,
			   containers == 1 ? "" : "s");
		if (!isnan(cpu))
			write_text(&pen, LB_STYLE_PLAIN, ", %s CPU in all",
				   lb_top_format_number(LB_TOP_PERCENT, cpu).text);
	}
	pen.x = LB_MAX(pen.x, (int)sizeof("999 containers, 9999% CPU in all"));
	write_ruler(&pen, view);
}

static void draw_tabs(struct pen pen, struct lb_top_view *view)
{
	int needed = 0;

	for (enum lb_top_tab tab = LB_TAB_PROCESSES; tab < LB_TAB_COUNT; tab++)
		needed += 1 + strlen(lb_top_tabs[tab].title);

	bool all_fit = room(&pen) >= needed + SHORTEST_RULER;

	pen.x = lb_screen_put(pen.screen, pen.y, 0,
			      all_fit ? room(&pen) - needed - 1 : room(&pen) / 2,
			      LB_STYLE_BOLD | LB_STYLE_ACCENT, lb_buffer_text(&view->container)) +
		1;
	for (enum lb_top_tab tab = LB_TAB_PROCESSES; tab < LB_TAB_COUNT; tab++) {
		if (!all_fit && tab != view->question.tab)
			continue;
		pen.x++;
		write_text(&pen,
			   tab == view->question.tab ? LB_STYLE_BOLD | LB_STYLE_REVERSE
						     : LB_STYLE_DIM,
			   "%s", lb_top_tabs[tab].title);
	}
}

/* The selected row's cells that have no column: the alarming ones first, and the unrecorded last.
 */
static void draw_rest_of_row(struct pen pen, const struct lb_top_view *view, uint64_t left_out)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};
	const struct lb_top_row *row = lb_top_view_selection(view);

	for (int turn = 0; row && turn < 3; turn++) {
		lb_top_for_each_column(column, view->question.tab)
		{
			bool is_alarming = lb_top_is_alarming(row, *column);
			const char *title = lb_top_columns[*column].title;

			if (!(left_out & LB_TOP_BIT(*column)) ||
			    turn != (is_alarming				? 0
				     : lb_top_is_recorded(&view->page, *column) ? 1
										: 2))
				continue;
			lb_buffer_clear(&text);
			lb_top_put_cell(&text, &view->page, row, *column);
			if (strcmp(lb_buffer_text(&text), "-") == 0 ||
			    room(&pen) <=
				    (int)strlen(title) +
					    lb_screen_measure(pen.screen, lb_buffer_text(&text)))
				continue;
			write_text(&pen, LB_STYLE_DIM, "%s ", title);
			write_text(&pen, is_alarming ? LB_STYLE_ALARM : 0, "%s",
				   lb_buffer_text(&text));
			pen.x += 2;
		}
	}
}

/* Trouble in a column that has no room would go unseen. */
static void write_hidden_alarms(struct pen *pen, const struct lb_top_view *view, uint64_t left_out)
{
	lb_top_for_each_column(column, view->question.tab)
	{
		const struct lb_top_row *worst = NULL;

		lb_vector_for_each(row, &view->rows)
			if (left_out & LB_TOP_BIT(*column) && lb_top_is_alarming(*row, *column) &&
			    (!worst ||
			     (*row)->cells[*column].number > worst->cells[*column].number))
				worst = *row;
		if (worst && view->question.tab == LB_TAB_CONTAINERS)
			write_text(pen, LB_STYLE_ALARM, "%s %s in %s  ",
				   lb_top_columns[*column].title,
				   lb_top_format_number(lb_top_columns[*column].unit,
							worst->cells[*column].number)
					   .text,
				   lb_top_text(&view->page, worst->cells[LB_TOP_CONTAINER].text));
	}
}

/* Without the file's name, and with the reason that ends it even where the rest is cut. */
static void write_first_warning(struct pen *pen, const struct lb_top_page *page,
				const char *warnings)
{
	const char *name = lb_top_text(page, page->heading.input_name) ?: "";
	size_t skipped = *name && lb_starts_with(warnings, name) ? strlen(name) : 0;
	char line[512], reason[48] = "";

	warnings += skipped + strspn(warnings + skipped, ": ");
	snprintf(line, sizeof(line), "%.*s", (int)strcspn(warnings, "\n"), warnings);

	char *colon = strrchr(line, ':');

	if (colon && colon[1] == ' ' && strlen(colon) < sizeof(reason)) {
		lb_copy_text(reason, sizeof(reason), colon);
		*colon = '\0';
	}
	pen->x = lb_screen_put(pen->screen, pen->y, pen->x, room(pen) - strlen(reason),
			       LB_STYLE_WARNING, line);
	write_text(pen, LB_STYLE_WARNING, "%s", reason);
}

static void draw_notice(struct pen pen, struct lb_top_view *view, uint64_t left_out)
{
	const char *warnings = lb_buffer_text(&view->warnings);

	if (*view->complaint) {
		write_text(&pen, LB_STYLE_ALARM, "%s", view->complaint);
	} else if (view->is_of_host && !view->has_recorder && view->time.kind == LB_TOP_AT_END) {
		write_text(&pen, LB_STYLE_ALARM, LB_TOP_NO_RECORDER);
	} else {
		if (*warnings)
			write_text(&pen, LB_STYLE_WARNING | LB_STYLE_REVERSE, "w");
		pen.x += *warnings != '\0';
		write_hidden_alarms(&pen, view, left_out);
		if (view->page.heading.one_in > 1)
			write_text(&pen, LB_STYLE_WARNING,
				   "thinned to 1 in %s samples; + gives surer figures",
				   lb_format_count(view->page.heading.one_in).text);
		else
			write_first_warning(&pen, &view->page, warnings);
	}
}

static void write_hint(struct pen *pen, const char *key, const char *action)
{
	if (room(pen) <= lb_screen_measure(pen->screen, key) + (int)strlen(action))
		return;
	write_text(pen, LB_STYLE_BOLD, "%s", key);
	write_text(pen, LB_STYLE_DIM, " %s", action);
	pen->x += 2;
}

static void draw_prompt(struct pen pen, const struct lb_top_view *view)
{
	write_text(&pen, LB_STYLE_BOLD, view->prompt == LB_PROMPT_TIME ? "Go to: " : "Filter: ");
	write_text(&pen, LB_STYLE_PLAIN, "%s", view->input);
	write_text(&pen, LB_STYLE_REVERSE, " ");
	if (view->prompt == LB_PROMPT_TIME && !*view->input)
		write_text(&pen, LB_STYLE_DIM,
			   " 3:12am, 03:12:05, 10m ago, or a date as a log has it");
}

static void draw_hints(struct pen pen, const struct lb_top_view *view)
{
	const struct lb_top_place *place = &view->places[view->question.tab];

	if (view->overlay) {
		write_hint(&pen, "↑↓", "scroll");
		write_hint(&pen, "Esc", "back");
		return;
	}
	if (*place->filter)
		write_text(&pen, LB_STYLE_WARNING, "/%s  ", place->filter);
	if (view->rows.count > view->page_length)
		write_text(&pen, LB_STYLE_PLAIN, "%zu/%zu  ", place->cursor + 1, view->rows.count);
	write_hint(&pen, "?", "help");
	write_hint(&pen, "q", "quit");
	write_hint(&pen, "←→", "time");
	if (view->is_of_host && view->time.kind != LB_TOP_AT_END)
		write_hint(&pen, "n", "now");
	if (view->question.tab == LB_TAB_CONTAINERS) {
		write_hint(&pen, "Enter", "open");
	} else {
		write_hint(&pen, "Tab", "next");
		write_hint(&pen, "Esc", "back");
	}
	write_hint(&pen, "e", "explain");
	write_hint(&pen, "g", "go to");
	write_hint(&pen, "s", "sort");
	write_hint(&pen, "/", "filter");
	write_hint(&pen, "+-", "interval");
}

void lb_top_draw(struct lb_screen *screen, struct lb_top_view *view)
{
	int height = LB_MAX(lb_screen_height(screen), LINES_ABOVE + 2 + LINES_BELOW);

	lb_screen_erase(screen);
	if (!view->page.heading.asked_at) {
		write_text(&(struct pen){screen}, LB_STYLE_PLAIN, "Reading…");
		lb_screen_show(screen);
		return;
	}
	draw_title((struct pen){screen, 0}, view);
	if (view->question.tab == LB_TAB_CONTAINERS)
		draw_totals((struct pen){screen, 1}, view);
	else
		draw_tabs((struct pen){screen, 1}, view);
	if (view->overlay) {
		lb_top_draw_overlay(screen, view, LINES_ABOVE, height - 2);
	} else {
		uint64_t left_out =
			lb_top_draw_table(screen, view, LINES_ABOVE, height - LINES_BELOW);

		draw_rest_of_row((struct pen){screen, height - 3}, view, left_out);
		draw_notice((struct pen){screen, height - 2}, view, left_out);
	}
	(view->prompt ? draw_prompt : draw_hints)((struct pen){screen, height - 1}, view);
	lb_screen_show(screen);
}
