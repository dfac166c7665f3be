/*
 * A JIT's perf map: a growing, untrusted file with a line "START SIZE NAME" for each piece of code.
 * This keeps the entries, and leaves the text to a parser.
 */
#pragma once

#include "base/error.h"
#include "binary/jit_lines.h"
#include "languages/perf_map/growth.h"

/* Of a longer backlog only the end is read, and all that came before is forgotten. */
#define LB_JIT_MAP_MAX_READ (16 * LB_MIB)
/* A warning, with the process's id. */
#define LB_JIT_MAP_AMBIGUOUS                                                                       \
	"some frames have no names: perf-%d.map lists several functions at their addresses"

struct lb_jit_map;

struct lb_error *lb_jit_map_new(struct lb_jit_map **map);
void lb_jit_map_free(struct lb_jit_map *map);
LB_DEFINE_OWNER(lb_jit_map)

/*
 * Reads what was appended since the last call, or starts again if the file shrank, was rewritten
 * or is another one. True if any name may have changed.
 *
 * `growth` dates the lines, and replaced ones are kept for times from `needed_since` on. Where it
 * is NULL, any line may have been written at any time.
 */
bool lb_jit_map_update(struct lb_jit_map *map, const struct lb_jit_parser *parser, int fd,
		       const struct lb_jit_growth *growth, uint64_t needed_since);
/*
 * NULL where it had none at `time`, or may have had one of several, which sets *ambiguous. Good
 * until the next update.
 */
const char *lb_jit_map_name(const struct lb_jit_map *map, uint64_t address, uint64_t time,
			    bool *ambiguous);
/* The name that `address` is known to have had ever since `time`, or NULL. Likewise. */
const char *lb_jit_map_name_since(const struct lb_jit_map *map, uint64_t address, uint64_t time);
/* True where entries were dropped to stay within the limits. */
bool lb_jit_map_is_partial(const struct lb_jit_map *map);
size_t lb_jit_map_memory(const struct lb_jit_map *map);
