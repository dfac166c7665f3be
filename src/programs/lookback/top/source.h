/* Opens just enough of a record to answer one of top's questions. */
#pragma once

#include "output/top/view.h"
#include "programs/lookback/command.h"

struct lb_top_source {
	struct lb_operands operands; /* none for this host's own record */
	struct lb_filter filter;     /* without times */
};

/* Fills an empty page, and warns on standard error of what its interval lost. */
struct lb_error *lb_top_read(const struct lb_top_source *source,
			     const struct lb_top_question *question, const struct lb_top_time *time,
			     struct lb_top_page *page, int *exit_status);
/* Writes to standard output what `lookback explain` has to say of a range of a page's time. */
struct lb_error *lb_top_explain(const struct lb_top_source *source, bool has_wall_clock,
				struct lb_range range, int *exit_status);
