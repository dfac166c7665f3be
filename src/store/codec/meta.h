/* A recording's description as bytes: named entries with lengths, so that more can be added. */
#pragma once

#include "base/collections/buffer.h"
#include "base/cursor.h"
#include "model/meta.h"

/* The writer keeps the first properties and the latest clock points. */
#define LB_MAX_PROPERTIES 1024
#define LB_MAX_CLOCK_POINTS 4096

/* Appends to `out`, whose `failed` the caller checks. */
void lb_meta_encode(const struct lb_meta *meta, struct lb_buffer *out);
/* Replaces `meta`, unless it fails. What it skips goes to `notes`. */
struct lb_error *lb_meta_decode(struct lb_cursor in, struct lb_meta *meta, struct lb_notes *notes);
