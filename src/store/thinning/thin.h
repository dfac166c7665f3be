/*
 * Turns snapshots of one recorder into one smaller snapshot, whose sums are still right.
 * docs/internals/thinning.md has the method, and model/resolution.h what the result says of itself.
 */
#pragma once

#include "store/thinning/request.h"

struct lb_thinned {
	uint64_t size;
	bool is_thinned; /* now or before */
	uint64_t one_in; /* of the CPU samples first recorded, one in so many is left; 1 for all */
};

/*
 * Appends the result to `fd`. It may run on any thread, and its memory does not grow with the
 * inputs. After a failure, what it wrote is of no use.
 */
struct lb_error *lb_thin(const struct lb_thinning *thinning, int fd, struct lb_thinned *result);
