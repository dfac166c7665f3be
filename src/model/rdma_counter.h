/*
 * What an RDMA counter's name says about it. Every driver names its own counters and adds more with
 * each release, so these go by the words in a name and not by a list of names.
 */
#pragma once

#include "base/macros.h"

/* The `source` of RDMA events in the counter stream. */
#define LB_RDMA_SOURCE "rdma"
#define LB_RDMA_TRIGGER "rdma"

/* It counts errors, drops, timeouts or retransmissions, and so stands still on a healthy fabric. */
bool lb_rdma_is_error(const char *name);

/* One of InfiniBand's narrow port counters has reached its ceiling, and counts no more. */
bool lb_rdma_is_saturated(const char *name, uint64_t value);

/* How many bytes each count stands for; 0 where it does not count data. */
unsigned lb_rdma_bytes_per_count(const char *name);
