/*
 * One process's sampled pages: at most one for each cell of its addresses (abi.h), so that a later
 * touch takes the place of an earlier one.
 *
 * A block that was touched only in part also has its opener, the first touch of all. If the kernel
 * later makes a huge page of the block, the opener answers for the cells that nobody touched.
 */
#pragma once

#include "base/collections/map.h"
#include "sources/memory/hooks.h"

#define LB_PAGE_STACK_BITS 22

/* A value in the map, whose key is the cell, or for an opener its block and a flag. */
union lb_page {
	uint64_t bits;
	struct {
		uint64_t is_used : 1;
		uint64_t stack : LB_PAGE_STACK_BITS;
		uint64_t stack_end : 4;
		uint64_t awaits_stack : 1; /* `stack` is the number of its sample until then */
		uint64_t grains : 22;	   /* of an opener, a bit for each cell that was touched */
		uint64_t index : 9;	   /* of the page in its block */
		uint64_t backing : 2;
		uint64_t was_absent : 1; /* at the last look */
		uint64_t is_huge : 1;	 /* likewise, of an opener */
	};
};

/* Set `pid` and `hooks`, and zero the rest. */
struct lb_pages {
	pid_t pid;
	const struct lb_memory_hooks *hooks;
	struct lb_map map;
};

bool lb_is_opener(uint64_t key);
uint64_t lb_page_address(uint64_t key, union lb_page page);
/* The bytes that it stands for, as far as is known. */
uint64_t lb_page_weight(uint64_t key, union lb_page page);

/* These give false without memory. `origin` has the stack and the backing. */
bool lb_pages_touch(struct lb_pages *pages, const struct lb_touch *touch, union lb_page origin);
bool lb_pages_move(struct lb_pages *pages, const struct lb_touch *move);
/* Gives the anonymous bytes that went. */
uint64_t lb_pages_unmap(struct lb_pages *pages, uint64_t start, uint64_t size);
/* Drops those that have since been touched again, by a stack that was not sampled. */
void lb_pages_drop_outdated(struct lb_pages *pages);
/* Keeps about half. Each stack keeps its total, and those with few pages keep them all. */
void lb_pages_thin(struct lb_pages *pages);
