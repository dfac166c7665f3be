/*
 * Finds text that a process has moved onto huge pages. In /proc/PID/maps that is anonymous code
 * which fills a hole in a file's text, with that file on both sides. Start from zeroes.
 */
#pragma once

#include "perf/record.h"

struct lb_moved_text {
	struct lb_mmap_record before; /* the last mapping of a file; without its path */
	uint64_t start, end;	      /* of the anonymous code since then */
};

/* Takes all mappings in order. True if `next` closes such a hole, which *moved then describes. */
bool lb_moved_text_see(struct lb_moved_text *search, const struct lb_mmap_record *next,
		       struct lb_mmap_record *moved);
