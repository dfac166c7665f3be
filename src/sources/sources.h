/* All that a capture can record. */
#pragma once

#include "capture/source.h"

/* In the order in which they are opened and harvested. Ends with NULL. */
extern const struct lb_source *const lb_sources[];
