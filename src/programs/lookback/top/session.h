/* `lookback top` on a terminal: one loop over the keys, signals, the workers and the clock. */
#pragma once

#include "programs/lookback/top/source.h"

/* Returns when the user quits. A signal that ends it still does, once the terminal is restored. */
struct lb_error *lb_top_session(const struct lb_top_source *source, struct lb_top_time time,
				uint64_t interval);
