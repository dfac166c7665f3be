/*
 * The "frequency" property is the rate that was asked for. Where a budget or a reload may have
 * changed the rate, a recording says so in a second one, and only weights tell what a CPU sample
 * stands for.
 */
#pragma once

#include "model/meta.h"

#define LB_FREQUENCIES_PROPERTY "frequency_range"

struct lb_frequencies {
	uint64_t lowest;
	uint64_t highest;
};

/* False where the rate was the same throughout. `frequencies` may be NULL. */
bool lb_frequency_varies(const struct lb_meta *meta, struct lb_frequencies *frequencies);
/* Takes in that samples were taken at both rates. */
struct lb_error *lb_frequency_changed(struct lb_meta *meta, uint64_t from, uint64_t to);
void lb_frequency_forget_changes(struct lb_meta *meta);
