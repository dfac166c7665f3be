/* Values over time, as one character each. */
#pragma once

#include "base/collections/buffer.h"

/* For a NaN, which is a time that was not recorded. */
#define LB_SPARK_GAP "·"

/* The lowest block is for zero alone. The highest is for the peak, or `least_peak` if more. */
void lb_put_sparkline(struct lb_buffer *out, const double *values, size_t count, double least_peak);
