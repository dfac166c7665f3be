/* Kernel rings are locked memory, so all of them together have a budget. */
#pragma once

#include "base/error.h"

/* One CPU's part of `total` (0 for the default), or as much of it as the kernel lets us lock. */
struct lb_error *lb_ring_budget(uint64_t total, bool with_bpf, size_t *for_each_cpu);
/* Takes a ring from *left: a power of two, as near to `wanted` as that allows, or 0. */
size_t lb_ring_budget_take(size_t *left, size_t wanted);
