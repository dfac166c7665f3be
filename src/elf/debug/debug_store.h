/*
 * Files by build id, for whoever reads a recording: from directories, and from the debuginfod
 * servers that DEBUGINFOD_URLS names. The recorder never uses this.
 */
#pragma once

#include "base/notes.h"

/* Beyond this many files, a directory needs the .build-id layout. */
#define LB_MAX_DEBUG_DIRECTORY_FILES 100000

enum lb_debug_need {
	LB_NEED_DWARF,
	LB_NEED_SYMBOLS,
	LB_NEED_LAYOUT, /* program headers that still say where in the file the code was */
};

struct lb_debug_store;

/* Each path is a directory or a single file. The paths and the notes are borrowed. */
struct lb_error *lb_debug_store_new(const char *const *paths, size_t path_count,
				    struct lb_notes *notes, struct lb_debug_store **store);
void lb_debug_store_free(struct lb_debug_store *store);
LB_DEFINE_OWNER(lb_debug_store)

bool lb_debuginfod_is_configured(void);

struct lb_debug_query {
	const char *build_id;
	enum lb_debug_need need;
	const char *path;     /* where the binary once was, or NULL */
	uint16_t layout_hash; /* the binary's, or 0 */
};

/*
 * A descriptor for a file that answers the query, or -1. Of different programs that have the build
 * id, it is the one that is named most like the binary; if that does not decide, none.
 */
int lb_debug_store_find(struct lb_debug_store *store, struct lb_debug_query query);
/* A descriptor for the file called perf-PID.map, or -1. */
int lb_debug_store_find_perf_map(const struct lb_debug_store *store, int32_t pid);
