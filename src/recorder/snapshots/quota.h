/*
 * The names of snapshots that the recorder saved by itself, and the limit on their total size.
 * Each name ends with a tag for its tenant, so the shares survive a restart with no other state.
 */
#pragma once

#include "ship/consumer.h"

/* PREFIX, the time, "-REASON-CONTAINER.TAG.lbk". `container` may be NULL. NULL without memory. */
char *lb_quota_path(const char *prefix, const char *reason, const char *container, uint64_t tenant);

/* How much of a path is left without the reason and the container; 0 if it is no such path. */
size_t lb_quota_anonymous_length(const char *path);

struct lb_quota {
	struct lb_consumer consumer;
	const char *prefix;
	_Atomic uint64_t limit; /* a reload may change it while a snapshot is being written */
};

/*
 * Its consumer's after_writing. While such files take more than the limit, it removes the oldest of
 * whichever tenant has the most. It never removes `newest`, nor any other kind of file.
 */
void lb_quota_enforce(struct lb_consumer *consumer, const char *newest, bool is_sealed);
