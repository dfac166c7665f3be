/* One description for several snapshots of a recorder. */
#pragma once

#include "store/thinning/request.h"

/* Adds the next snapshot's to `joined`, which is all zeroes at first. */
struct lb_error *lb_join_description(struct lb_meta *joined, const struct lb_meta *next);
