/* Which containers are lifetimes or replicas of one service, so that one can replace another. */
#pragma once

#include "model/catalog.h"

/* Equal for those that are. It goes by text, so it is the same in any catalog. */
uint64_t lb_workload_of(const struct lb_catalog *catalog, lb_id container);
