/* Looking for a stripped binary's debug file in the places where gdb does. It parses no file. */
#pragma once

#include <limits.h>

#include "binary/piece.h"

/* What a binary says of its debug file. Both are "" where it needs none. */
struct lb_debug_clues {
	char build_id[LB_ELF_BUILD_ID_SIZE];
	char link[NAME_MAX + 1];
};

struct lb_debug_search {
	const char *path;    /* the binary's own, for its debuglink */
	const int *root_fds; /* directories that stand for "/", tried in order */
	size_t root_count;
};

/* Takes over the descriptor. True to end the search. */
typedef bool lb_debug_file_taker(void *context, int fd);

/* Whether clues from anywhere are safe to make paths of. */
bool lb_debug_clues_check(const struct lb_debug_clues *clues);
/* Offers each ELF file that it finds, until one is taken. */
bool lb_search_debug_files(const struct lb_debug_search *search, const struct lb_debug_clues *clues,
			   lb_debug_file_taker *take, void *context);
