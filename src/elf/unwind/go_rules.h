/* Go has a frame size for each instruction, which misleads in a few of its own functions. */
#pragma once

#include "binary/rule.h"

/* For a frame of `size` bytes in the Go function called `name`, which may be NULL. */
struct lb_rule lb_go_rule(const char *name, uint32_t size);
