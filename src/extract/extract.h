/* Writes the selected part of a recording as a snapshot of its own. */
#pragma once

#include "read/input/input.h"

struct lb_extract_totals {
	uint64_t events; /* besides gaps */
	uint64_t bytes;
};

/*
 * Takes the selected events of `streams`, and the gaps in those. Where the input's filter names
 * containers, the result holds only what tenant.h allows them to see.
 */
struct lb_error *lb_extract(struct lb_input *input, uint32_t streams, int fd,
			    struct lb_extract_totals *totals);
