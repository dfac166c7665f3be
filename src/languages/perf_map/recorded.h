/* Names for JIT-compiled code in a recording, from the perf maps that its processes left behind. */
#pragma once

#include "base/notes.h"
#include "binary/jit_lines.h"
#include "languages/language.h"

struct lb_perf_map_finder {
	/*
	 * The map of a process that mapped code at `mapped_at`, or -1 where there is none to
	 * believe. Sets *is_final if it had all its lines before the first sample that needs it.
	 */
	int (*open)(struct lb_perf_map_finder *finder, pid_t pid, uint64_t mapped_at,
		    bool *is_final);
	const struct lb_jit_parser *parser;
};

/* Borrows both. */
struct lb_error *lb_recorded_perf_maps_new(struct lb_perf_map_finder *finder,
					   struct lb_notes *notes, struct lb_language **language);
