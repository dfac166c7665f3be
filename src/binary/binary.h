/*
 * One ELF file's names and unwind rules. The file is untrusted and may change at any moment, so
 * all that is needed is read, never mapped, while it is being opened, and the descriptor is not
 * kept. Positions are offsets in the file, which is what a mapping gives.
 */
#pragma once

#include "base/error.h"

struct lb_binary;
struct lb_unwind_table;

/* Files with equal fingerprints give equal names and rules, whatever their build ids claim. */
struct lb_fingerprint {
	uint64_t words[2];
};

/* Much cheaper than opening the binary. */
struct lb_error *lb_binary_fingerprint(int fd, struct lb_fingerprint *fingerprint);

/* Where to look for a stripped binary's separate debug file. */
struct lb_debug_search {
	const char *path;    /* the binary's own, for its debuglink */
	const int *root_fds; /* directories that stand for "/", tried in order */
	size_t root_count;
};

/* `search` may be NULL. */
struct lb_error *lb_binary_open(int fd, const struct lb_debug_search *search,
				struct lb_binary **binary);
/* Its two halves. The first gives a descriptor, or -1 where none is needed or none is found. */
int lb_binary_find_debug_file(int fd, const struct lb_debug_search *search);
struct lb_error *lb_binary_open_with_debug_file(int fd, int debug_fd, struct lb_binary **binary);
/* The second half for a short-lived reader: it spends memory on names to save time. */
struct lb_error *lb_binary_open_unpacked(int fd, int debug_fd, struct lb_binary **binary);
/* The running kernel's vdso for 64-bit processes. */
struct lb_error *lb_binary_open_vdso(struct lb_binary **binary);
void lb_binary_free(struct lb_binary *binary);
LB_DEFINE_OWNER(lb_binary)

/* In hex; "" where it has none. */
const char *lb_binary_build_id(const struct lb_binary *binary);
/* See lb_elf_layout_hash(). */
uint16_t lb_binary_layout_hash(const struct lb_binary *binary);
/* Says what part of the file was not read for being past a limit, or is NULL. */
const char *lb_binary_left_out(const struct lb_binary *binary);
size_t lb_binary_memory(const struct lb_binary *binary);

/* The demangled name of the function whose extent holds `offset`, or NULL. Good until the next
 * call. */
const char *lb_binary_name(struct lb_binary *binary, uint64_t offset);
/* The offset at which the function around `offset` starts, by its unwind entry; else `offset`. */
uint64_t lb_binary_function_start(struct lb_binary *binary, uint64_t offset);
/*
 * Tells functions apart, for less than a name costs. Offsets with one odd key are in one symbol.
 * Those with one even key have no name, and the same lb_binary_function_start().
 */
uint64_t lb_binary_function_key(struct lb_binary *binary, uint64_t offset);
/* The link-time address of `offset`. False outside every loaded segment. */
bool lb_binary_address(const struct lb_binary *binary, uint64_t offset, uint64_t *address);
/* In Go code, how far the stack pointer has moved since the function was entered. */
bool lb_binary_go_frame_size(struct lb_binary *binary, uint64_t offset, uint32_t *size);
/* Never NULL; it may be empty. */
struct lb_unwind_table *lb_binary_unwind_table(struct lb_binary *binary);
