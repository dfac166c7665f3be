/*
 * Rules for x86-64 code that has neither an unwind table nor frame pointers, which is how Alpine
 * and others build musl, and how much assembly is written. They are worked out from the
 * instructions themselves.
 */
#pragma once

#include "base/collections/vector.h"
#include "binary/row.h"

struct lb_code_span {
	uint64_t address;
	struct lb_cursor bytes;
};

/* All zeroes is empty. */
struct lb_bare_code {
	LB_VECTOR(struct lb_code_span) spans;
	LB_VECTOR(uint64_t) functions; /* the addresses that the spans call or take, sorted */
	size_t size;
	bool is_hand_written; /* so that calls within it need not align the stack */
};

/* Spans come in order of address, and must outlive `code`. Both give false without memory. */
bool lb_bare_code_add(struct lb_bare_code *code, struct lb_code_span span);
bool lb_bare_code_finish(struct lb_bare_code *code);
size_t lb_bare_code_memory(const struct lb_bare_code *code);
void lb_bare_code_release(struct lb_bare_code *code);

/* From `address` to the end of its span. Empty outside every span. */
struct lb_cursor lb_bare_code_at(const struct lb_bare_code *code, uint64_t address);
/* The last known function that starts at or below `address`, or 0. */
uint64_t lb_bare_code_function(const struct lb_bare_code *code, uint64_t address);
/* True where the code in which musl ends a thread starts at most `distance` past `address`. */
bool lb_bare_code_ends_thread(const struct lb_bare_code *code, uint64_t address, size_t distance);

/* The row at an interrupted instruction, or at a return address. Adds its steps to *work. */
bool lb_bare_code_row(const struct lb_bare_code *code, uint64_t pc, bool is_return_address,
		      struct lb_row *row, size_t *work);
