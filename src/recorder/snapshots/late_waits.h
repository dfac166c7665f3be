/*
 * A snapshot has the waits that had ended by its last harvest, and those that the kernel lists as
 * ongoing a moment later. One that ends in between is in neither. So the recorder harvests once
 * more, and the snapshot gets each wait that was under way at its end and was not listed.
 */
#pragma once

#include "base/collections/map.h"
#include "model/event.h"

/* Set the first four, and zero the rest. */
struct lb_late_waits {
	const struct lb_catalog *catalog;
	struct lb_sink *snapshot;
	uint64_t end;
	uint64_t shortest;

	struct lb_sink listing;
	struct lb_map listed; /* thread ids */
};

/* Takes what is ongoing, on its way to the snapshot. */
struct lb_sink *lb_late_waits_listing(struct lb_late_waits *late);
/* Takes each event of the harvest after that. */
struct lb_error *lb_late_waits_offer(struct lb_late_waits *late, const struct lb_event *event);
void lb_late_waits_release(struct lb_late_waits *late);
