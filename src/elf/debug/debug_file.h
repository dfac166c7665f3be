/* Finding the separate debug file of a stripped binary, in the places where gdb looks. */
#pragma once

#include "binary/debug_search.h"

/*
 * A descriptor for a file that has a .symtab and provably belongs to the binary; -1 where none is
 * needed or none is found.
 */
int lb_binary_find_debug_file(int fd, const struct lb_debug_search *search);
/* The same proof, for a file that was found elsewhere by its build id. */
bool lb_is_debug_file_of(int fd, int debug_fd);

/* The two parts of the first that parse, for a search that is made by another process. */
void lb_binary_debug_clues(int fd, struct lb_debug_clues *clues);
bool lb_is_linked_debug_file_of(int fd, int debug_fd);
