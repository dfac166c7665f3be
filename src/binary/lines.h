/* The line-by-line symbol lists of the kernel and of JITs, read in constant memory. */
#pragma once

#include "base/macros.h"

/* Longer lines are cut. */
#define LB_MAX_LINE_SIZE 1024

/* Set `take` and `context`, and zero the rest. */
struct lb_line_splitter {
	void (*take)(void *context, char *line); /* without its LF or CRLF */
	void *context;
	size_t length;
	char line[LB_MAX_LINE_SIZE];
};

/* A line is handed over only once its end has arrived. */
void lb_split_lines(struct lb_line_splitter *splitter, const char *bytes, size_t size);
/* Reads a hex number, with or without "0x", and the blanks that must follow it. */
bool lb_take_hex_field(char **text, uint64_t *value);
