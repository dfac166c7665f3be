/* Finding the separate debug file of a stripped binary, in the places where gdb looks. */
#pragma once

#include "binary/binary.h"
#include "elf/elf_file.h"

/* A descriptor for a file that has a .symtab and provably belongs to `binary`, or -1. */
int lb_find_debug_file(struct lb_elf_file *binary, const struct lb_debug_search *search);
/* The same proof, for a file that was found elsewhere by its build id. */
bool lb_is_debug_file_of(int fd, int debug_fd);
