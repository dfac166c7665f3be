#include "output/top/screen.h"

#include <langinfo.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "base/text.h"
#include "output/terminal.h"
#include "output/top/curses_calls.h"

/* How long the rest of a key's escape sequence may take, in milliseconds. */
#define ESCAPE_DELAY 25

enum pair {
	ACCENT = 1,
	WARNING,
	ALARM,
};

struct lb_screen {
	struct lb_curses curses;
	SCREEN *terminal;
	WINDOW *window;
	bool has_unicode;
	bool has_colours;
};

/* All other output is UTF-8 whatever the locale, but ncurses needs one that says so. */
static bool choose_locale(void)
{
	if (setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0)
		return true;
	return setlocale(LC_CTYPE, "C.UTF-8");
}

static void choose_colours(struct lb_screen *screen)
{
	const struct lb_curses *curses = &screen->curses;

	screen->has_colours = *lb_palette_for(stdout)->accent && curses->start_color() == OK &&
			      curses->use_default_colors() == OK &&
			      curses->init_pair(ACCENT, COLOR_CYAN, -1) == OK &&
			      curses->init_pair(WARNING, COLOR_YELLOW, -1) == OK &&
			      curses->init_pair(ALARM, COLOR_RED, -1) == OK;
}

static struct lb_error *open_terminal(struct lb_screen *screen)
{
	const struct lb_curses *curses = &screen->curses;
	const char *name = getenv("TERM") ?: "";

	/* LINES and COLUMNS are stale after the first resize. */
	curses->use_env(false);
	curses->use_tioctl(true);
	screen->terminal = curses->newterm(NULL, stdout, stdin);
	if (screen->terminal && curses->tigetstr("cup"))
		return NULL;
	return lb_error_hint(
		lb_error_new(screen->terminal ? "a terminal of type '%s' cannot move its cursor"
					      : "this host has no description of the terminal '%s'",
			     name),
		"set TERM=xterm-256color, or give --format table");
}

struct lb_error *lb_screen_open(struct lb_screen **result)
{
	LB_OWNED(lb_screen) screen = calloc(1, sizeof(*screen));

	if (!screen)
		return lb_error_no_memory();

	const struct lb_curses *curses = &screen->curses;

	LB_TRY(lb_curses_load(&screen->curses));
	screen->has_unicode = choose_locale();
	LB_TRY(open_terminal(screen));
	screen->window = curses->newwin(0, 0, 0, 0);
	if (!screen->window)
		return lb_error_no_memory();
	curses->cbreak();
	curses->noecho();
	curses->nonl();
	curses->curs_set(0);
	curses->typeahead(-1);
	curses->set_escdelay(ESCAPE_DELAY);
	curses->keypad(screen->window, true);
	curses->nodelay(screen->window, true);
	choose_colours(screen);
	*result = LB_STEAL(screen);
	return NULL;
}

void lb_screen_leave(struct lb_screen *screen)
{
	screen->curses.endwin();
}

void lb_screen_free(struct lb_screen *screen)
{
	if (screen && screen->terminal) {
		lb_screen_leave(screen);
		screen->curses.delscreen(screen->terminal);
	}
	free(screen);
}

void lb_screen_renew(struct lb_screen *screen)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col) {
		screen->curses.resize_term(size.ws_row, size.ws_col);
		screen->curses.wresize(screen->window, size.ws_row, size.ws_col);
	}
	screen->curses.keypad(screen->window, true);
	screen->curses.clearok(screen->window, true);
}

int lb_screen_width(const struct lb_screen *screen)
{
	return screen->curses.getmaxx(screen->window);
}

int lb_screen_height(const struct lb_screen *screen)
{
	return screen->curses.getmaxy(screen->window);
}

void lb_screen_erase(struct lb_screen *screen)
{
	screen->curses.werase(screen->window);
}

/* What one character of a text becomes: itself with the marks that combine with it, or ASCII. */
struct glyph {
	wchar_t characters[CCHARW_MAX + 1];
	char spelling[20]; /* where `characters` is empty */
	int width;
};

static const char *in_ascii(uint32_t point)
{
	static const struct {
		wchar_t character;
		const char *spelling;
	} spellings[] = {
		{L'▁', "_"}, {L'▂', "."}, {L'▃', ":"}, {L'▄', "-"}, {L'▅', "="}, {L'▆', "+"},
		{L'▇', "*"}, {L'█', "#"}, {L'·', " "}, {L'…', "~"}, {L'─', "-"}, {L'●', "O"},
		{L'←', "<"}, {L'→', ">"}, {L'↑', "^"}, {L'↓', "v"}, {L'µ', "u"},
	};

	for (size_t i = 0; i < LB_COUNT(spellings); i++)
		if ((uint32_t)spellings[i].character == point)
			return spellings[i].spelling;
	return NULL;
}

static int width_of(const struct lb_screen *screen, uint32_t point)
{
	if (point < 0x7f)
		return point < ' ' ? -1 : 1;
	return screen->has_unicode && !lb_reorders_text(point) ? wcwidth(point) : -1;
}

static struct glyph next_glyph(const struct lb_screen *screen, const char **text)
{
	uint32_t point = 0;
	size_t length = lb_utf8_decode(*text, &point);
	struct glyph glyph = {.width = length ? width_of(screen, point) : -1};

	if (glyph.width <= 0) {
		for (size_t i = 0; i < (length ?: 1); i++)
			snprintf(glyph.spelling + 4 * i, 5, "\\x%02x", (uint8_t) * (*text)++);
		if (length && in_ascii(point))
			lb_copy_text(glyph.spelling, sizeof(glyph.spelling), in_ascii(point));
		glyph.width = strlen(glyph.spelling);
		return glyph;
	}
	/* A variation selector or a joiner would change the width on some terminals only. */
	for (size_t i = 0; i < CCHARW_MAX; i++) {
		glyph.characters[i] = point;
		*text += length;
		length = **text ? lb_utf8_decode(*text, &point) : 0;
		if (!length || width_of(screen, point) || point == 0x200d || point >> 4 == 0xfe0)
			break;
	}
	return glyph;
}

int lb_screen_measure(const struct lb_screen *screen, const char *text)
{
	int width = 0;

	while (*text)
		width += next_glyph(screen, &text).width;
	return width;
}

static void put_characters(struct lb_screen *screen, const wchar_t *characters, unsigned style)
{
	enum pair pair = style & LB_STYLE_ALARM	    ? ALARM
			 : style & LB_STYLE_WARNING ? WARNING
			 : style & LB_STYLE_ACCENT  ? ACCENT
						    : 0;
	bool is_bold =
		style & LB_STYLE_BOLD || pair == ALARM || (pair == WARNING && !screen->has_colours);
	attr_t attributes = (is_bold ? A_BOLD : 0) | (style & LB_STYLE_DIM ? A_DIM : 0) |
			    (style & LB_STYLE_REVERSE ? A_REVERSE : 0);
	cchar_t cell;

	screen->curses.setcchar(&cell, characters, attributes, screen->has_colours ? pair : 0,
				NULL);
	screen->curses.wadd_wch(screen->window, &cell);
}

static void put_glyph(struct lb_screen *screen, const struct glyph *glyph, unsigned style)
{
	if (glyph->characters[0])
		put_characters(screen, glyph->characters, style);
	for (const char *letter = glyph->spelling; *letter; letter++)
		put_characters(screen, (wchar_t[]){(uint8_t)*letter, 0}, style);
}

int lb_screen_put(struct lb_screen *screen, int y, int x, int width, unsigned style,
		  const char *text)
{
	int end = LB_MIN(x + width, lb_screen_width(screen));

	if (x >= end || screen->curses.wmove(screen->window, y, x) != OK)
		return x;
	while (*text) {
		struct glyph glyph = next_glyph(screen, &text);

		if (x + glyph.width + (*text != '\0') > end) {
			glyph = next_glyph(screen, &(const char *){"…"});
			text = "";
		}
		put_glyph(screen, &glyph, style);
		x += glyph.width;
	}
	return x;
}

void lb_screen_fill(struct lb_screen *screen, int y, unsigned style)
{
	if (screen->curses.wmove(screen->window, y, 0) == OK)
		for (int x = lb_screen_width(screen); x > 0; x--)
			put_characters(screen, L" ", style);
}

void lb_screen_show(struct lb_screen *screen)
{
	screen->curses.wrefresh(screen->window);
}

/* The rest of a sequence that the terminal's description lacks would pass for keys of its own. */
static uint32_t after_escape(struct lb_screen *screen)
{
	wint_t got = 0;
	int kind = screen->curses.wget_wch(screen->window, &got);

	if (kind == KEY_CODE_YES)
		screen->curses.ungetch(got);
	else if (kind == OK && got != '[' && got != 'O')
		screen->curses.unget_wch(got);
	if (kind != OK || (got != '[' && got != 'O'))
		return LB_PRESS_ESCAPE;
	while (screen->curses.wget_wch(screen->window, &got) == OK && got < '@')
		continue;
	return LB_PRESS_OTHER;
}

bool lb_screen_read_key(struct lb_screen *screen, uint32_t *key)
{
	static const uint32_t keys[][2] = {
		{KEY_UP, LB_PRESS_UP},
		{KEY_DOWN, LB_PRESS_DOWN},
		{KEY_LEFT, LB_PRESS_LEFT},
		{KEY_RIGHT, LB_PRESS_RIGHT},
		{KEY_PPAGE, LB_PRESS_PAGE_UP},
		{KEY_NPAGE, LB_PRESS_PAGE_DOWN},
		{KEY_HOME, LB_PRESS_HOME},
		{KEY_END, LB_PRESS_END},
		{KEY_BTAB, LB_PRESS_BACK_TAB},
		{KEY_ENTER, LB_PRESS_ENTER},
		{KEY_BACKSPACE, LB_PRESS_BACKSPACE},
		{KEY_F(1), '?'},
	};
	wint_t got = 0;
	int kind = screen->curses.wget_wch(screen->window, &got);

	*key = got == '\n' ? LB_PRESS_ENTER : got == '\b' ? LB_PRESS_BACKSPACE : got;
	if (kind == OK && got == LB_PRESS_ESCAPE)
		*key = after_escape(screen);
	if (kind != KEY_CODE_YES)
		return kind == OK;
	*key = LB_PRESS_OTHER;
	for (size_t i = 0; i < LB_COUNT(keys); i++)
		if (keys[i][0] == got)
			*key = keys[i][1];
	return true;
}
