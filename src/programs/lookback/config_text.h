/* Reads a config file as plain UTF-8, however an editor saved it. */
#pragma once

#include "base/collections/buffer.h"
#include "base/error.h"

/* The contents have no byte order mark, no no-break space and no NUL. */
struct lb_error *lb_read_config_text(const char *path, struct lb_buffer *contents);
