/*
 * The recorder's metrics, in Prometheus's text format. Tenants can read them, so they are numbers
 * under constant labels, and leave out all that an RDMA counter moves: the counter stream, rdma
 * triggers, the uploads of their snapshots, and totals that would include any of those.
 */
#pragma once

#include "base/collections/buffer.h"
#include "recorder/recorder.h"

void lb_put_metrics(struct lb_buffer *out, const struct lb_recorder *recorder);
