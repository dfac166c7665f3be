/* Why a mapping is on small pages, as far as the recording can tell, and what would change that. */
#pragma once

#include "analyze/page_sizes/usage.h"

struct lb_page_reason {
	const char *name; /* for scripts */
	const char *cause;
	const char *remedy;
};

/* NULL for a mapping with nothing on small pages. The result is a constant. */
const struct lb_page_reason *lb_page_reason(const struct lb_page_usage *usage,
					    const struct lb_meta *meta);
