/* The table of `lookback diff`. */
#pragma once

#include "analyze/comparison.h"
#include "output/table.h"

struct lb_diff_style {
	enum lb_format format;
	uint64_t limit; /* of a table's rows; 0 for all */
	bool of_time;	/* weights are nanoseconds */
	bool of_bytes;
};

struct lb_error *lb_diff_write(const struct lb_comparison *comparison,
			       const struct lb_diff_style *style, FILE *file);
