#include "output/top/view.h"

#include <limits.h>

#include "analyze/steps/steps.h"
#include "base/clock.h"
#include "base/text.h"
#include "output/top/screen.h"

#define SHORTEST_INTERVAL (100 * LB_MILLISECOND)
#define LONGEST_INTERVAL LB_HOUR

void lb_top_view_init(struct lb_top_view *view, uint64_t interval)
{
	view->question.interval = interval;
	view->has_recorder = view->is_of_host && view->time.kind != LB_TOP_AT_END;
	for (enum lb_top_tab tab = 0; tab < LB_TAB_COUNT; tab++)
		view->places[tab].sorted_by = lb_top_tabs[tab].sorted_by;
}

static struct lb_top_place *place_of(struct lb_top_view *view)
{
	return &view->places[view->question.tab];
}

bool lb_top_view_has_table(const struct lb_top_view *view)
{
	const struct lb_top_heading *heading = &view->page.heading;

	return heading->tab == view->question.tab &&
	       (!heading->tab || !memcmp(&heading->container, &view->question.container,
					 sizeof(heading->container)));
}

struct lb_range lb_top_view_range(const struct lb_top_view *view)
{
	uint64_t until = view->time.kind == LB_TOP_ENDING_AT ? view->time.moment.nanoseconds
							     : view->page.heading.shown.until;

	return (struct lb_range){lb_sub_or_zero(until, view->question.interval), until};
}

const struct lb_top_row *lb_top_view_selection(const struct lb_top_view *view)
{
	return view->rows.count ? view->rows.items[view->places[view->question.tab].cursor] : NULL;
}

/* The cursor follows its row, and stays where it was while that row is away. */
static void arrange(struct lb_top_view *view)
{
	struct lb_top_place *place = place_of(view);

	view->rows.count = 0;
	if (!lb_top_view_has_table(view))
		return;
	lb_top_sort(&view->page, place->sorted_by, place->reversed);

	const struct lb_top_row *selected = lb_top_find_row(&view->page, place->selected);

	lb_vector_for_each(row, &view->page.rows) {
		if (!lb_top_row_matches(&view->page, row, place->filter))
			continue;
		if (row == selected)
			place->cursor = view->rows.count;
		if (!lb_vector_push(&view->rows, row))
			lb_top_view_complain(view, "out of memory");
	}
	place->cursor = LB_MIN(place->cursor, lb_sub_or_zero(view->rows.count, 1));
}

static void stop_at(struct lb_top_view *view, uint64_t until)
{
	bool is_wall = view->page.heading.has_wall_clock;

	view->time = (struct lb_top_time){LB_TOP_ENDING_AT,
					  {is_wall ? LB_MOMENT_WALL : LB_MOMENT_MONOTONIC, until}};
}

void lb_top_view_complain(struct lb_top_view *view, const char *text)
{
	lb_copy_text(view->complaint, sizeof(view->complaint), text);
}

/* The old page stays, so its time must be the one that is shown. */
void lb_top_view_fail(struct lb_top_view *view, const struct lb_error *error)
{
	lb_top_view_complain(view, error->message);
	lb_buffer_clear(&view->warnings);
	lb_buffer_printf(&view->warnings, "%s\n  %s\n", error->message, error->hint ?: "");
	view->question.interval = lb_range_length(view->page.heading.shown);
	if (view->time.kind != LB_TOP_AT_END)
		stop_at(view, view->page.heading.shown.until);
}

void lb_top_view_take(struct lb_top_view *view, struct lb_top_page *page,
		      struct lb_buffer *warnings, bool is_wanted)
{
	/* A recorder that is asked for its last seconds does not tell how much more it has. */
	if (view->page.heading.asked_at)
		page->heading.reach = lb_range_join(page->heading.reach, view->page.heading.reach);
	lb_top_page_release(&view->page);
	lb_buffer_release(&view->warnings);
	view->page = *page;
	view->warnings = *warnings;
	*page = (struct lb_top_page){0};
	*warnings = (struct lb_buffer){0};
	if (!view->prompt)
		view->complaint[0] = '\0';
	/* Only a page of the end can tell that there is none. */
	if (lb_top_reaches_present(&view->page))
		view->has_recorder = view->is_of_host;
	else if (is_wanted && view->time.kind == LB_TOP_AT_END)
		view->has_recorder = false;
	if (is_wanted && (view->time.kind != LB_TOP_AT_END || !view->is_of_host))
		stop_at(view, view->page.heading.shown.until);
	arrange(view);
}

/* Moves a position within 0 to `last`. False for any other key. */
static bool scroll(const struct lb_top_view *view, uint32_t key, size_t *position, size_t last)
{
	if (key == LB_PRESS_UP || key == 'k')
		*position = lb_sub_or_zero(*position, 1);
	else if (key == LB_PRESS_DOWN || key == 'j')
		*position += 1;
	else if (key == LB_PRESS_PAGE_UP)
		*position = lb_sub_or_zero(*position, view->page_length);
	else if (key == LB_PRESS_PAGE_DOWN)
		*position += view->page_length;
	else if (key == LB_PRESS_HOME)
		*position = 0;
	else if (key == LB_PRESS_END)
		*position = last;
	else
		return false;
	*position = LB_MIN(*position, last);
	return true;
}

static void go_to_first_row(struct lb_top_view *view)
{
	place_of(view)->selected = (struct lb_top_identity){0};
	place_of(view)->cursor = 0;
	arrange(view);
}

static unsigned go_to(struct lb_top_view *view, uint64_t until)
{
	struct lb_range reach = view->page.heading.reach;

	if (view->has_recorder)
		reach.until = lb_read_clock(CLOCK_REALTIME);
	until = LB_MAX(until, reach.since + view->question.interval);
	stop_at(view, LB_MIN(until, reach.until));
	if (until >= reach.until && view->is_of_host)
		view->time.kind = LB_TOP_AT_END;
	return LB_TOP_READ;
}

static unsigned step(struct lb_top_view *view, bool forward, uint64_t length)
{
	uint64_t until = lb_top_view_range(view).until;

	if (forward && view->time.kind == LB_TOP_AT_END)
		return 0;
	until = forward ? until + length : lb_sub_or_zero(until, length);
	/* The title has no more digits than this. */
	return go_to(view, until - until % LB_MIN(length, LB_SECOND));
}

static unsigned pause_or_follow(struct lb_top_view *view)
{
	if (view->time.kind == LB_TOP_AT_END)
		stop_at(view, view->page.heading.shown.until);
	else if (view->is_of_host)
		view->time.kind = LB_TOP_AT_END;
	return LB_TOP_READ;
}

static unsigned set_interval(struct lb_top_view *view, uint64_t interval)
{
	if (interval < LB_MIN(SHORTEST_INTERVAL, view->question.interval) ||
	    interval > LB_MAX(LONGEST_INTERVAL, view->question.interval))
		return 0;
	view->question.interval = interval;
	return view->time.kind == LB_TOP_ENDING_AT ? go_to(view, lb_top_view_range(view).until)
						   : LB_TOP_READ;
}

static unsigned show_tab(struct lb_top_view *view, enum lb_top_tab tab)
{
	const struct lb_top_row *row = lb_top_view_selection(view);

	if (view->question.tab == LB_TAB_CONTAINERS) {
		if (!row)
			return 0;
		view->question.container = place_of(view)->selected = row->identity;
		lb_buffer_clear(&view->container);
		lb_buffer_printf(&view->container, "%s",
				 lb_top_text(&view->page, row->cells[LB_TOP_CONTAINER].text) ?: "");
		for (enum lb_top_tab other = LB_TAB_PROCESSES; other < LB_TAB_COUNT; other++)
			view->places[other] = (struct lb_top_place){view->places[other].sorted_by,
								    view->places[other].reversed};
	}
	view->question.tab = tab;
	arrange(view);
	return LB_TOP_READ;
}

static unsigned turn_tab(struct lb_top_view *view, bool forward)
{
	unsigned tabs = LB_TAB_COUNT - 1, tab = view->question.tab;

	return show_tab(view, forward ? tab % tabs + 1 : tab > 1 ? tab - 1 : tabs);
}

static void turn_sort(struct lb_top_view *view, bool forward)
{
	const enum lb_top_column *columns = lb_top_tabs[view->question.tab].columns;
	struct lb_top_place *place = place_of(view);
	size_t count = 1, at = 0;

	for (; columns[count]; count++)
		at = columns[count] == place->sorted_by ? count : at;
	do
		at = (at + (forward ? 1 : count - 1)) % count;
	while (columns[at] == LB_TOP_TREND ||
	       (columns[at] != place->sorted_by && !lb_top_is_recorded(&view->page, columns[at])));
	place->sorted_by = columns[at];
	place->reversed = false;
	go_to_first_row(view);
}

static void set_filter(struct lb_top_view *view, const char *text)
{
	lb_copy_text(place_of(view)->filter, LB_TOP_INPUT_SIZE, text);
	go_to_first_row(view);
}

static void edit(char *text, uint32_t key)
{
	size_t length = strlen(text);
	char bytes[MB_LEN_MAX];
	int size = key >= ' ' && key < LB_PRESS_UP ? wctomb(bytes, key) : -1;

	if (key == LB_CONTROL('u')) {
		length = 0;
	} else if (key == LB_PRESS_BACKSPACE) {
		while (length && (text[--length] & 0xc0) == 0x80)
			continue;
	} else if (size > 0 && length + size < LB_TOP_INPUT_SIZE) {
		memcpy(text + length, bytes, size);
		length += size;
	}
	text[length] = '\0';
}

static unsigned jump(struct lb_top_view *view)
{
	struct lb_moment moment;
	LB_OWNED(lb_error) error = lb_parse_moment(view->input, &moment);

	if (error) {
		lb_top_view_complain(view, error->message);
		view->prompt = LB_PROMPT_TIME;
		return 0;
	}
	view->time = (struct lb_top_time){LB_TOP_AROUND, moment};
	return LB_TOP_READ;
}

static unsigned press_in_prompt(struct lb_top_view *view, uint32_t key)
{
	enum lb_top_prompt prompt = view->prompt;

	edit(view->input, key == LB_PRESS_ESCAPE ? LB_CONTROL('u') : key);
	if (key == LB_PRESS_ESCAPE || key == LB_PRESS_ENTER)
		view->prompt = LB_PROMPT_NONE;
	if (prompt == LB_PROMPT_FILTER)
		set_filter(view, view->input);
	return prompt == LB_PROMPT_TIME && key == LB_PRESS_ENTER && *view->input ? jump(view) : 0;
}

static void ask(struct lb_top_view *view, enum lb_top_prompt prompt)
{
	view->prompt = prompt;
	lb_copy_text(view->input, sizeof(view->input),
		     prompt == LB_PROMPT_FILTER ? place_of(view)->filter : "");
}

static void lay_over(struct lb_top_view *view, enum lb_top_overlay overlay)
{
	view->overlay = overlay;
	view->overlay_line = 0;
}

static unsigned go_back(struct lb_top_view *view)
{
	if (*place_of(view)->filter)
		set_filter(view, "");
	else if (view->question.tab != LB_TAB_CONTAINERS)
		return show_tab(view, LB_TAB_CONTAINERS);
	return 0;
}

static unsigned press_for_time(struct lb_top_view *view, uint32_t key)
{
	switch (key) {
	case LB_PRESS_LEFT:
	case 'T':
	case LB_PRESS_RIGHT:
	case 't':
		return step(view, key == LB_PRESS_RIGHT || key == 't', view->question.interval);
	case '[':
	case ']':
		return step(view, key == ']', LB_MINUTE);
	case '{':
	case '}':
		return step(view, key == '}', LB_HOUR);
	case 'b':
		return go_to(view, 0);
	case 'n':
		view->time.kind = LB_TOP_AT_END;
		return LB_TOP_READ;
	case ' ':
		return pause_or_follow(view);
	case '+':
	case '=':
		return set_interval(view, lb_longer_step(view->question.interval));
	case '-':
		return set_interval(view, lb_shorter_step(view->question.interval));
	default:
		return 0;
	}
}

static unsigned press_in_table(struct lb_top_view *view, uint32_t key)
{
	struct lb_top_place *place = place_of(view);

	if (view->rows.count && scroll(view, key, &place->cursor, view->rows.count - 1))
		place->selected = lb_top_view_selection(view)->identity;
	else if (key > '0' && key < '0' + LB_TAB_COUNT)
		return show_tab(view, key - '0');
	switch (key) {
	case LB_PRESS_ENTER:
		if (view->question.tab == LB_TAB_CONTAINERS)
			return show_tab(view, LB_TAB_PROCESSES);
		__attribute__((fallthrough));
	case 'i':
		if (view->rows.count) {
			place->selected = lb_top_view_selection(view)->identity;
			lay_over(view, LB_OVERLAY_ROW);
		}
		return 0;
	case LB_PRESS_ESCAPE:
	case LB_PRESS_BACKSPACE:
		return go_back(view);
	case '\t':
	case LB_PRESS_BACK_TAB:
		return turn_tab(view, key == '\t');
	case 's':
	case '>':
	case 'S':
	case '<':
		turn_sort(view, key == 's' || key == '>');
		return 0;
	case 'r':
		place->reversed = !place->reversed;
		go_to_first_row(view);
		return 0;
	case '/':
	case 'g':
		ask(view, key == '/' ? LB_PROMPT_FILTER : LB_PROMPT_TIME);
		return 0;
	case 'e':
		lay_over(view, LB_OVERLAY_EXPLANATION);
		return LB_TOP_EXPLAIN |
		       (view->time.kind == LB_TOP_AT_END ? pause_or_follow(view) : 0);
	case '?':
	case 'h':
	case 'w':
		lay_over(view, key == 'w' ? LB_OVERLAY_WARNINGS : LB_OVERLAY_HELP);
		return 0;
	case 'q':
		return LB_TOP_QUIT;
	default:
		return press_for_time(view, key);
	}
}

unsigned lb_top_view_press(struct lb_top_view *view, uint32_t key)
{
	view->complaint[0] = '\0';
	if (key == LB_CONTROL('l'))
		return LB_TOP_REPAINT;
	if (!view->page.heading.asked_at)
		return key == 'q' ? LB_TOP_QUIT : 0;
	if (view->prompt)
		return press_in_prompt(view, key);
	if (!view->overlay)
		return press_in_table(view, key);
	/* Drawing knows where an overlay ends. */
	if (!scroll(view, key == ' ' ? LB_PRESS_PAGE_DOWN : key, &view->overlay_line, INT_MAX))
		view->overlay = LB_OVERLAY_NONE;
	return 0;
}

void lb_top_view_release(struct lb_top_view *view)
{
	lb_top_page_release(&view->page);
	lb_buffer_release(&view->warnings);
	lb_buffer_release(&view->explanation);
	lb_buffer_release(&view->container);
	lb_vector_release(&view->rows);
}
