/* The first half of input.h: gets from a path, whatever is there, to an open snapshot. */
#pragma once

#include "analyze/input.h"
#include "store/snapshot.h"

/* Its errors do not name the path. */
struct lb_error *lb_input_file_open(const char *path, const char *symfs, struct lb_catalog *catalog,
				    struct lb_notes *notes, struct lb_input_file *file,
				    struct lb_snapshot **snapshot);
