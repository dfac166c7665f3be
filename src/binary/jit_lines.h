/*
 * What passes between the parser of a perf map's text and the table of its entries: a span of the
 * file, and in reply the entries that end in it. The parser keeps nothing between two spans.
 */
#pragma once

#include "base/cursor.h"
#include "binary/lines.h"

#define LB_MAX_JIT_SPAN (32 * LB_KIB)

/* The start of a line that has not ended yet. All zeroes is none. */
struct lb_jit_carry {
	uint16_t length;
	uint16_t is_cut; /* reading began in the middle of it */
	char line[LB_MAX_LINE_SIZE];
};

struct lb_jit_span {
	uint64_t position;
	uint32_t size;
	struct lb_jit_carry carry;
};

struct lb_jit_lines {
	struct lb_jit_carry carry;
	/* The first and last address of each, and its name with a NUL. "1 1 a\n" triples. */
	uint8_t entries[3 * (LB_MAX_JIT_SPAN + LB_MAX_LINE_SIZE)];
};

struct lb_jit_line {
	uint64_t first;
	uint64_t last;
	const char *name;
};

/* A parser, wherever it runs. */
struct lb_jit_parser {
	/* Gives the number of bytes in the reply; or 0, with errno. */
	size_t (*parse)(const struct lb_jit_parser *parser, int fd, const struct lb_jit_span *span,
			struct lb_jit_lines *reply);
};

/* Over the entries in `size` bytes from anywhere. It has failed if they are no reply. */
struct lb_cursor lb_jit_lines_open(const struct lb_jit_lines *lines, size_t size);
/* False at the end, and at damage, which fails the cursor. */
bool lb_jit_lines_next(struct lb_cursor *entries, struct lb_jit_line *line);
