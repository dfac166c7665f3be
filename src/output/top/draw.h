/* Puts a view on the screen. */
#pragma once

#include "output/top/screen.h"
#include "output/top/view.h"

/* It scrolls the view as far as the screen's size requires. */
void lb_top_draw(struct lb_screen *screen, struct lb_top_view *view);

/* Its parts, which each take the lines from `y` up to `end`. */

/* Gives the columns that had no room. */
uint64_t lb_top_draw_table(struct lb_screen *screen, struct lb_top_view *view, int y, int end);
void lb_top_draw_overlay(struct lb_screen *screen, struct lb_top_view *view, int y, int end);
