/* How a history, live or dead, fills an excerpt. Its users need only history.h. */
#pragma once

#include "store/history/history.h"
#include "store/history/stream_ring.h"

/* `source` is the catalog of the events that its sink will take, or NULL. */
struct lb_error *lb_excerpt_new(struct lb_range range, const struct lb_catalog *source,
				struct lb_excerpt **excerpt);
/* Copies the records that `state` names. With no ring, they count as damaged. */
struct lb_error *lb_excerpt_copy_ring(struct lb_excerpt *excerpt, enum lb_stream stream,
				      const struct lb_tail_ring *ring,
				      const struct lb_stream_ring_state *state);
void lb_excerpt_set_incomplete(struct lb_excerpt *excerpt);
/* Sets meta.covered to the part of `recorded` that lies in the excerpt's range. */
void lb_excerpt_cover(struct lb_excerpt *excerpt, struct lb_range recorded);
