/* The --waits setting. */
#pragma once

#include "base/clock.h"
#include "base/option.h"

#define LB_DEFAULT_WAITS (10 * LB_MILLISECOND)

lb_option_parser lb_option_waits; /* uint64_t: a duration, or 0 for "off" */
