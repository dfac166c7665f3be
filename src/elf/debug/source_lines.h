/* What a debug file knows about an instruction: its function, what was inlined there, and lines. */
#pragma once

#include "base/error.h"

#define LB_MAX_INLINE_DEPTH 64

struct lb_source_lines;

struct lb_source_frame {
	const char *function; /* NULL where unknown */
	const char *file;     /* likewise */
	uint32_t line;
};

/* The descriptor is duplicated. A file with symbols and no DWARF still gives names. */
struct lb_error *lb_source_lines_open(int fd, struct lb_source_lines **lines);
void lb_source_lines_free(struct lb_source_lines *lines);
LB_DEFINE_OWNER(lb_source_lines)

/* Why there are no lines to be had; NULL if there are. */
const char *lb_source_lines_problem(const struct lb_source_lines *lines);

/* The build id of the file into which dwz moved what several debug files share; or "". */
const char *lb_source_lines_supplement_id(const struct lb_source_lines *lines);
/* Until it has that file, inlined functions are left out. */
void lb_source_lines_supplement(struct lb_source_lines *lines, int fd);

/*
 * Describes a link-time address, innermost frame first. There is always at least one frame, and all
 * but the last were inlined. The strings live as long as `lines`.
 */
size_t lb_source_lines_find(struct lb_source_lines *lines, uint64_t address,
			    struct lb_source_frame frames[LB_MAX_INLINE_DEPTH]);
