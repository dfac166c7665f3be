/* The terminal as a grid of characters, and its keys. There is one at a time. */
#pragma once

#include "base/error.h"

/* Bits. Without colours, those that mean something become bold. */
enum lb_style {
	LB_STYLE_PLAIN = 0,
	LB_STYLE_BOLD = 1,
	LB_STYLE_DIM = 2,
	LB_STYLE_REVERSE = 4,
	LB_STYLE_ACCENT = 8,
	LB_STYLE_WARNING = 16,
	LB_STYLE_ALARM = 32,
};

/* Any other key is its character. */
enum lb_screen_key {
	LB_PRESS_ENTER = '\r',
	LB_PRESS_ESCAPE = 033,
	LB_PRESS_BACKSPACE = 0177,
	LB_PRESS_UP = 0x110000,
	LB_PRESS_DOWN,
	LB_PRESS_LEFT,
	LB_PRESS_RIGHT,
	LB_PRESS_PAGE_UP,
	LB_PRESS_PAGE_DOWN,
	LB_PRESS_HOME,
	LB_PRESS_END,
	LB_PRESS_BACK_TAB,
	LB_PRESS_OTHER,
};

#define LB_CONTROL(letter) ((letter)&037)

struct lb_screen;

/* Takes standard input and output. Signals are the caller's to handle. */
struct lb_error *lb_screen_open(struct lb_screen **screen);
/* Gives the terminal back as it was, until the next lb_screen_show(). For a crash too. */
void lb_screen_leave(struct lb_screen *screen);
void lb_screen_free(struct lb_screen *screen);
LB_DEFINE_OWNER(lb_screen)

/* Takes the terminal's size anew, and has the next lb_screen_show() paint all of it. */
void lb_screen_renew(struct lb_screen *screen);
int lb_screen_width(const struct lb_screen *screen);
int lb_screen_height(const struct lb_screen *screen);

void lb_screen_erase(struct lb_screen *screen);
/* The columns that lb_screen_put() would need. */
int lb_screen_measure(const struct lb_screen *screen, const char *text);
/*
 * Writes within `width` columns, with an ellipsis if that cuts it, and gives the next column. No
 * byte of `text` reaches the terminal as anything but a visible character.
 */
int lb_screen_put(struct lb_screen *screen, int y, int x, int width, unsigned style,
		  const char *text);
void lb_screen_fill(struct lb_screen *screen, int y, unsigned style);
void lb_screen_show(struct lb_screen *screen);

/* False when no key is waiting. */
bool lb_screen_read_key(struct lb_screen *screen, uint32_t *key);
