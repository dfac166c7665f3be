/*
 * A container that outlives its recorder is one container, though the next recorder gives it an
 * instance of its own. It is known by its cgroup and its id, or its name where it has none. That
 * cannot tell it from one that was itself restarted in place while nothing recorded.
 */
#pragma once

#include "read/overlap/origin.h"

/* Takes two finished origins of one boot. What goes on in `later` takes the row that it has there.
 */
struct lb_error *lb_join_survivors(struct lb_origin *earlier, const struct lb_origin *later);
/* Adds a finished origin's containers and time to `joined`. */
struct lb_error *lb_origin_absorb(struct lb_origin *joined, const struct lb_origin *origin);
