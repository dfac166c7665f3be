/* Finding the separate debug file of a stripped binary, in the places where gdb looks. */
#pragma once

#include "base/macros.h"

struct lb_debug_search {
	const char *path;    /* the binary's own, for its debuglink */
	const int *root_fds; /* directories that stand for "/", tried in order */
	size_t root_count;
};

/*
 * A descriptor for a file that has a .symtab and provably belongs to the binary; -1 where none is
 * needed or none is found.
 */
int lb_binary_find_debug_file(int fd, const struct lb_debug_search *search);
/* The same proof, for a file that was found elsewhere by its build id. */
bool lb_is_debug_file_of(int fd, int debug_fd);
