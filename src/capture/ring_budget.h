/* Kernel rings are locked memory, so all of them together have a budget. Sizes are for one CPU. */
#pragma once

#include "base/macros.h"

size_t lb_ring_budget(void);
/* Takes a ring from *left: a power of two, as near to `wanted` as that allows. */
size_t lb_ring_budget_take(size_t *left, size_t wanted);
