/* A page's rows, in the columns that fit. */
#include "output/top/cell.h"
#include "output/top/draw.h"

#define NUMBER_WIDTH 5
/* What a text may ask for before a column has to go. It gets more if there is room left. */
#define NAME_WIDTH 16
#define FUNCTION_WIDTH 20
#define SHORTEST_TEXT 6

struct layout {
	struct lb_screen *screen;
	const struct lb_top_view *view;
	enum lb_top_tab tab;
	struct lb_buffer text;
	int widths[LB_TOP_COLUMN_COUNT]; /* 0 for one that is left out */
	int wanted[LB_TOP_COLUMN_COUNT];
};

static const char *cell_text(struct layout *layout, const struct lb_top_row *row,
			     enum lb_top_column column)
{
	lb_buffer_clear(&layout->text);
	lb_top_put_cell(&layout->text, &layout->view->page, row, column);
	return lb_buffer_text(&layout->text);
}

static bool is_text(enum lb_top_column column)
{
	return lb_top_columns[column].unit == LB_TOP_TEXT;
}

static bool is_function(enum lb_top_column column)
{
	return column == LB_TOP_HOTTEST || column == LB_TOP_FUNCTION;
}

/* Numbers and functions get the same room whatever they are, so that the columns stand still. */
static void measure(struct layout *layout, enum lb_top_column column)
{
	const struct lb_top_column_schema *schema = &lb_top_columns[column];
	int width = strlen(schema->title);

	if (schema->unit == LB_TOP_SPARKS)
		width = LB_TREND_STEPS;
	else if (!is_text(column))
		width = LB_MAX(width, NUMBER_WIDTH);
	lb_vector_for_each(row, &layout->view->page.rows) {
		const char *text = lb_top_text(&layout->view->page, row->cells[column].text);
		int needed = text ? lb_screen_measure(layout->screen, text) : 0;

		/* For a mark. */
		if (lb_top_has_lost(row, column) ||
		    (row->is_rough && schema->streams == LB_STREAM_BIT(LB_STREAM_CPU)))
			needed = 1 + (is_text(column) ? needed : NUMBER_WIDTH);
		width = LB_MAX(width, needed);
	}
	layout->wanted[column] = width;
	if (is_function(column) && layout->tab == LB_TAB_CONTAINERS)
		width = FUNCTION_WIDTH;
	layout->widths[column] =
		LB_MIN(width, is_function(column) || column == LB_TOP_TARGET ? FUNCTION_WIDTH + 1
									     : NAME_WIDTH);
}

/* A text is set off from what is before it by one more space. */
static int space_before(enum lb_top_column column)
{
	return 1 + (is_text(column) && column != LB_TOP_CONTAINER);
}

static int room_left(const struct layout *layout)
{
	int room = lb_screen_width(layout->screen);

	lb_top_for_each_column(column, layout->tab) room -=
		layout->widths[*column] ? layout->widths[*column] + space_before(*column) : 0;
	return room + space_before(lb_top_tabs[layout->tab].columns[0]);
}

/* What was not recorded goes first, and what the table is sorted by never. */
static unsigned rank_for_leaving(const struct layout *layout, enum lb_top_column column)
{
	unsigned priority = lb_top_columns[column].priority;

	if (!layout->widths[column] || !priority ||
	    column == layout->view->places[layout->tab].sorted_by)
		return 0;
	return priority +
	       (lb_top_is_recorded(&layout->view->page, column) ? 0 : LB_TOP_COLUMN_COUNT);
}

static bool leave_one_out(struct layout *layout)
{
	enum lb_top_column chosen = LB_TOP_END;

	lb_top_for_each_column(column, layout->tab) if (rank_for_leaving(layout, *column) >
							rank_for_leaving(layout, chosen)) chosen =
		*column;
	layout->widths[chosen] = 0;
	return chosen;
}

/* Gives each text that can take it one place more, or less. */
static bool adjust_texts(struct layout *layout, int change)
{
	bool changed = false;

	lb_top_for_each_column(column, layout->tab)
	{
		int *width = &layout->widths[*column];

		if (is_text(*column) && *width && room_left(layout) * change > 0 &&
		    (change > 0 ? *width < layout->wanted[*column] : *width > SHORTEST_TEXT)) {
			*width += change;
			changed = true;
		}
	}
	return changed;
}

static void lay_out(struct layout *layout)
{
	lb_top_for_each_column(column, layout->tab) measure(layout, *column);
	while (room_left(layout) < 0 && (leave_one_out(layout) || adjust_texts(layout, -1)))
		continue;
	while (adjust_texts(layout, 1))
		continue;
}

static unsigned style_of(const struct lb_top_row *row, enum lb_top_column column)
{
	if (lb_top_is_alarming(row, column))
		return LB_STYLE_ALARM;
	if (column == LB_TOP_TREND)
		return LB_STYLE_ACCENT;
	if (!is_text(column) && lb_top_has_lost(row, column))
		return LB_STYLE_WARNING;
	return row->cells[column].text || row->cells[column].number > 0 ? LB_STYLE_PLAIN
									: LB_STYLE_DIM;
}

/* Without a row, the titles. */
static void draw_row(struct layout *layout, const struct lb_top_row *row, int y, bool is_selected)
{
	const struct lb_top_place *place = &layout->view->places[layout->tab];
	int x = -space_before(lb_top_tabs[layout->tab].columns[0]);

	if (is_selected)
		lb_screen_fill(layout->screen, y, LB_STYLE_REVERSE);
	lb_top_for_each_column(column, layout->tab)
	{
		int width = layout->widths[*column];

		if (!width)
			continue;

		const char *text =
			row ? cell_text(layout, row, *column) : lb_top_columns[*column].title;
		unsigned style = row ? style_of(row, *column) : LB_STYLE_BOLD;
		bool is_number = lb_top_columns[*column].unit > LB_TOP_SPARKS;
		int indent = is_number ? LB_MAX(width - (int)strlen(text), 0) : 0;

		/* In reverse, a sparkline would hang from the line above. */
		if (is_selected && *column != LB_TOP_TREND)
			style = (style & LB_STYLE_ALARM) | LB_STYLE_REVERSE;
		if (!row && *column == place->sorted_by)
			style |= LB_STYLE_ACCENT | LB_STYLE_REVERSE;
		x += space_before(*column);
		lb_screen_put(layout->screen, y, x + indent, width - indent, style, text);
		x += width;
	}
}

static void say_why_empty(struct lb_screen *screen, const struct lb_top_view *view, int y)
{
	const struct lb_top_heading *heading = &view->page.heading;
	const struct lb_top_tab_schema *tab = &lb_top_tabs[view->question.tab];
	char text[128];

	if (!lb_top_view_has_table(view))
		text[0] = '\0';
	else if (!heading->recorded)
		snprintf(text, sizeof(text), "Nothing was recorded at this time.");
	else if (view->question.tab && !(heading->streams & LB_STREAM_BIT(tab->stream)))
		snprintf(text, sizeof(text), "The %s stream was not recorded.",
			 lb_stream_schemas[tab->stream].name);
	else if (view->page.rows.count)
		snprintf(text, sizeof(text), "No row passes the filter. Esc clears it.");
	else
		snprintf(text, sizeof(text), "%s", tab->if_empty);
	lb_screen_put(screen, y, 0, lb_screen_width(screen), LB_STYLE_PLAIN, text);
}

uint64_t lb_top_draw_table(struct lb_screen *screen, struct lb_top_view *view, int y, int end)
{
	struct layout layout = {screen, view, view->question.tab};
	struct lb_top_place *place = &view->places[layout.tab];
	size_t length = view->page_length = LB_MAX(end - y - 1, 1);
	uint64_t left_out = 0;

	place->first_row = LB_MIN(place->first_row, lb_sub_or_zero(view->rows.count, length));
	place->first_row = LB_MIN(place->first_row, place->cursor);
	place->first_row = LB_MAX(place->first_row, lb_sub_or_zero(place->cursor + 1, length));
	if (lb_top_view_has_table(view)) {
		lay_out(&layout);
		draw_row(&layout, NULL, y, false);
	}
	for (size_t i = place->first_row; i < LB_MIN(view->rows.count, place->first_row + length);
	     i++)
		draw_row(&layout, view->rows.items[i], ++y, i == place->cursor);
	if (!view->rows.count)
		say_why_empty(screen, view, y + 2);
	lb_top_for_each_column(column, layout.tab) left_out |=
		layout.widths[*column] ? 0 : LB_TOP_BIT(*column);
	lb_buffer_release(&layout.text);
	return left_out;
}
