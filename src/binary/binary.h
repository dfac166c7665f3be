/*
 * One executable file's names and unwind rules, which come from a parser as they are needed. See
 * piece.h for why, and elf/open.h for how to get one. Positions are offsets in the file, which is
 * what a mapping gives.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct lb_binary;
struct lb_piece_source;

/* It owns the source's context from now on, even if it fails. */
struct lb_error *lb_binary_new(const struct lb_piece_source *source, struct lb_binary **binary);
void lb_binary_free(struct lb_binary *binary);
LB_DEFINE_OWNER(lb_binary)

/* In hex; "" where it has none. */
const char *lb_binary_build_id(const struct lb_binary *binary);
/* See lb_elf_layout_hash(). */
uint16_t lb_binary_layout_hash(const struct lb_binary *binary);
/* Says why names or rules may be missing, such as for being past a limit; or is NULL. */
const char *lb_binary_left_out(const struct lb_binary *binary);
/* See LB_PIECE_NAMED_SYMBOLS. The bytes have not been checked. */
struct lb_cursor lb_binary_named_symbols(const struct lb_binary *binary);
/* With what its parser holds. */
size_t lb_binary_memory(const struct lb_binary *binary);

/* The demangled name of the function that holds `offset`, or NULL. Good until the next call. */
const char *lb_binary_name(struct lb_binary *binary, uint64_t offset);
/* The offset at which the function around `offset` starts, by its unwind entry; else `offset`. */
uint64_t lb_binary_function_start(struct lb_binary *binary, uint64_t offset);
/*
 * Tells functions apart, for less than a name costs. Offsets with one odd key are in one symbol.
 * Those with one even key have no name, and the same lb_binary_function_start().
 */
uint64_t lb_binary_function_key(struct lb_binary *binary, uint64_t offset);
/* The link-time address of `offset`. False outside every loaded segment. */
bool lb_binary_address(struct lb_binary *binary, uint64_t offset, uint64_t *address);
