/*
 * Another process's memory, as a walker sees it: a live process, a saved image or a fuzzer's bytes.
 * All of it is untrusted, and may change between two reads.
 *
 * Small reads come from a cache of blocks, which lasts for one batch of samples, so the fields of
 * one object cost one system call. Each walk has an allowance of reads, after which all fail: that
 * ends any loop which stops at a failed read.
 */
#pragma once

#include "base/macros.h"

struct lb_memory;

/* All of the bytes, or false and zeroes. A failure says nothing lasting: do not cache it. */
bool lb_memory_read(struct lb_memory *memory, uint64_t address, void *bytes, size_t size);
/* False, and "", unless it ends with a NUL within `size` bytes. */
bool lb_memory_string(struct lb_memory *memory, uint64_t address, char *text, size_t size);
/* Counts the failed reads, so that a run of them can be checked once, at its end. */
uint64_t lb_memory_failures(const struct lb_memory *memory);
/* Makes the next reads see the memory anew, to check that something has not changed. */
void lb_memory_refresh(struct lb_memory *memory);

/* These give 0 where the read fails. */
#define LB_DEFINE_READ(bits)                                                                       \
	static inline uint##bits##_t lb_memory_u##bits(struct lb_memory *memory, uint64_t address) \
	{                                                                                          \
		uint##bits##_t value;                                                              \
                                                                                                   \
		lb_memory_read(memory, address, &value, sizeof(value));                            \
		return value;                                                                      \
	}
LB_DEFINE_READ(8)
LB_DEFINE_READ(16)
LB_DEFINE_READ(32)
LB_DEFINE_READ(64)
