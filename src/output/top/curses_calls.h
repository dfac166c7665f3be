/*
 * The calls of ncursesw that are used. Linked in, it would add to every start of the recorder and
 * to its memory, so curses_loaded.c loads it on first use. The static build has curses_linked.c.
 */
#pragma once

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "base/error.h"

/* clang-format off */
#define LB_CURSES_CALLS(X) \
	X(cbreak) X(clearok) X(curs_set) X(delscreen) X(endwin) X(getmaxx) X(getmaxy) X(init_pair) \
	X(keypad) X(newterm) X(newwin) X(nodelay) X(noecho) X(nonl) X(resize_term) X(set_escdelay) \
	X(start_color) X(tigetstr) X(typeahead) X(use_default_colors) X(use_env) X(use_tioctl) \
	X(unget_wch) X(ungetch) X(wadd_wch) X(setcchar) \
	X(werase) X(wget_wch) X(wmove) X(wrefresh) X(wresize)

struct lb_curses {
#define X(name) typeof(name) *name;
	LB_CURSES_CALLS(X)
#undef X
};
/* clang-format on */

struct lb_error *lb_curses_load(struct lb_curses *curses);
