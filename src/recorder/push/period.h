/*
 * The events of one push, as a snapshot in memory.
 *
 * It takes them as they pass into the history. Events come late and out of order, so no cut by time
 * could give each to just one period; the order of arrival does. Nor is the history read again, or
 * the saver's thread kept from a snapshot.
 */
#pragma once

#include "store/snapshot/snapshot.h"

struct lb_period {
	int fd;
	struct lb_range range;
	uint64_t size;
	uint64_t events; /* samples and waits */
};

/* Set `catalog`, and zero the rest. */
struct lb_period_writer {
	const struct lb_catalog *catalog;

	/* Private. */
	struct lb_snapshot_writer *snapshot;
	int fd; /* while there is a snapshot */
	uint64_t events;
	struct lb_error *error;
};

/* Passes over what no profile needs. A failure shows when the period ends. */
void lb_period_add(struct lb_period_writer *writer, const struct lb_event *event);
uint64_t lb_period_size(const struct lb_period_writer *writer);
/*
 * Fills in all but the range, and begins the next. After a failure, and where there are no events,
 * `fd` is -1.
 */
struct lb_error *lb_period_end(struct lb_period_writer *writer, const struct lb_meta *meta,
			       struct lb_period *period);
