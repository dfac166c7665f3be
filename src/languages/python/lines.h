/* CPython's three formats for the table from a position in bytecode to a line. */
#pragma once

#include "base/macros.h"

struct lb_python_lines {
	unsigned minor;
	uint32_t first_line;
	const uint8_t *bytes;
	size_t size;
	bool is_whole; /* otherwise these are only the table's first bytes */
};

/* `position` is in bytes. `line` is 0 for code that has none. False if the bytes end too soon. */
bool lb_python_line(const struct lb_python_lines *table, uint32_t position, uint32_t *line);
