/*
 * Reads a file's binary when a stack first needs it, and keeps the binaries within a budget.
 *
 * Containers of one image map the same contents through different mounts and inodes, so binaries
 * are shared by a fingerprint of their contents. One that is evicted leaves its entry behind for
 * the files that refer to it, and is read again if a stack comes back to it.
 */
#pragma once

#include "resolve/files/files.h"

/*
 * NULL where it cannot be read, or has not been yet, which leaves `wanted_since` set. Good until
 * lb_binary_cache_trim().
 */
struct lb_binary *lb_file_binary(struct lb_file *file);
/* Of what that last gave: equal for files that share a binary, and never reused; else 0. */
uint32_t lb_file_binary_serial(struct lb_file *file);

/* For struct lb_parsers' `foresee`. It reads no file. */
void lb_file_expect(const struct lb_file *file, uint64_t offset);

/* Takes in the binaries that have been read, and evicts those that went unused longest. */
void lb_binary_cache_trim(struct lb_files *files, uint64_t now, bool samples_wait);
