/* The first half of input.h: gets from a path, whatever is there, to an open file. */
#pragma once

#include "read/input/input.h"
#include "read/input/perf_data.h"
#include "store/snapshot/snapshot.h"

/* Sets one of the last two. Its errors do not name the path. */
struct lb_error *lb_input_file_open(const char *path, struct lb_input_part *part,
				    struct lb_perf_options options, struct lb_catalog *catalog,
				    struct lb_notes *notes, struct lb_input_file *file,
				    struct lb_snapshot **snapshot, struct lb_perf_input **perf);
