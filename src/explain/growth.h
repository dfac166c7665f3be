/* A container's memory growing, and what holds the new part. */
#pragma once

#include "explain/detector.h"

struct lb_growth {
	lb_id container;
	struct lb_range range;
	double from, to, limit; /* bytes; the last is 0 without one */
	double largest_step;
};

/* The rise that ends at the last reading up to `until`. Without one, `to` is at most `from`. */
struct lb_growth lb_find_growth(const struct lb_evidence *evidence, lb_id container,
				uint64_t until);
/* What a container has that cannot be reclaimed, or else all that it has. */
struct lb_counter lb_memory_in_use(const struct lb_evidence *evidence, lb_id container);
/* Appends "grew from ..." to the summary. Where censuses show it, sets the function and stream. */
struct lb_error *lb_put_growth(struct lb_suspect *suspect, const struct lb_diagnosis *diagnosis,
			       const struct lb_growth *growth);
