/*
 * Writes what a process holds (model/census.h). The kernel's count of its pages is the total, and
 * the sampled pages only divide that: what they do not reach is shown as unaccounted for.
 *
 * Each of these also hands its events to `also`, unless that is NULL.
 */
#pragma once

#include "sources/memory/holders.h"

/* Unless `always`, only if it is far from the last one. */
struct lb_error *lb_census_write(struct lb_holders *holders, struct lb_holder *holder,
				 uint64_t time, bool always, struct lb_sink *also);
/* That it holds nothing any more, if it was ever said to hold anything. */
struct lb_error *lb_census_end(struct lb_holders *holders, struct lb_holder *holder, uint64_t time,
			       struct lb_sink *also);
/* The counters of a large process that has just been read, if they have moved or are old. */
struct lb_error *lb_census_write_counters(struct lb_holders *holders, struct lb_holder *holder,
					  uint64_t time, struct lb_sink *also);
