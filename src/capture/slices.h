/*
 * The rings of a large host hold several queues' worth. So harvests come often enough to find only
 * a slice in them, and after a stall they take what they find one slice of time after another.
 */
#pragma once

#include "capture/capture.h"

/* Queues the samples from `since` to the time that it gives, which is LB_FOREVER for the last. */
uint64_t lb_queue_slice(struct lb_capture *capture, uint64_t since, uint64_t now);
/* Queues all samples, or gives false and none if they are more than a slice. */
bool lb_queue_if_one_slice(struct lb_capture *capture);
