/* `lookback info`: what a recording holds, covers and lost. CSV has only the table of streams. */
#pragma once

#include "output/table.h"
#include "read/stream_counts.h"

/* Text shows at most `limit` rows of each table; 0 for all. */
struct lb_error *lb_write_info(struct lb_input *input, enum lb_format format, size_t limit,
			       FILE *file);

/* Between info.c, which gathers and writes text, and info_json.c. */
struct lb_info {
	struct lb_input *input;
	struct lb_stream_counts counts;
	struct lb_sheet streams;
	struct lb_sheet containers;
	struct lb_sheet stack_ends;
	struct lb_sheet gaps;
};

struct lb_error *lb_write_info_json(const struct lb_info *info, FILE *file);
