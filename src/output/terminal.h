/* What text for people needs to know about where it is going. */
#pragma once

#include <stdio.h>

#include "base/macros.h"

/* Each is "" where there is to be no colour, so that any of them can always be printed. */
struct lb_palette {
	const char *bold;
	const char *dim;
	const char *accent;
	const char *reset;
};

/* Colour only for a terminal, and not with NO_COLOR set. */
const struct lb_palette *lb_palette_for(FILE *file);

/* The columns that printable UTF-8 takes on a terminal, whatever the locale. */
size_t lb_display_width(const char *text);
