/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What hooks.bpf.c and the recorder tell each other. Both are built from this file. */
#pragma once

#include <stdint.h>

/* Addresses are cut into cells, each with one watched page. A block is what a page table maps. */
#define LB_PAGE_SHIFT 12
#define LB_CELL_SHIFT 17
#define LB_BLOCK_SHIFT 21
#define LB_CELLS_IN_BLOCK (1 << (LB_BLOCK_SHIFT - LB_CELL_SHIFT))

#define LB_UNSAMPLED_SLOTS 32768
#define LB_MAX_RECLAIMERS 1024

enum lb_touch_kind {
	LB_TOUCHED, /* it has a stack */
	LB_MOVED,   /* by mremap() */
	LB_FREED,   /* by munmap(), brk() or MADV_DONTNEED */
};

struct lb_touch {
	uint64_t start, size;
	uint64_t moved_to;
	uint64_t anonymous; /* the process's resident bytes, roughly, just before */
	uint32_t grains;    /* what each watched page in it stands for; 0 if it has none */
	uint16_t kind;
	uint16_t opens_block; /* nothing of its block was resident */
};

struct lb_reclaim {
	uint64_t time;
	int32_t pid, tid; /* the first of the cgroup's threads that it befell */
};

static inline uint64_t lb_scramble(uint64_t value)
{
	value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
	value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
	return value ^ value >> 32;
}

/* At a random place, so that no pattern of allocations can fall in step with it. */
static inline uint64_t lb_watched_page(uint64_t cell, uint64_t salt)
{
	uint64_t pages = 1 << (LB_CELL_SHIFT - LB_PAGE_SHIFT);

	return cell * pages + lb_scramble(cell ^ salt) % pages;
}

/* The table `unsampled` has the tag in this slot while the cell's last touch was not sent. */
struct lb_cell_mark {
	uint32_t slot, tag;
};

static inline struct lb_cell_mark lb_cell_mark(int32_t pid, uint64_t cell)
{
	uint64_t hash = lb_scramble(cell ^ (uint64_t)pid << 40);

	return (struct lb_cell_mark){hash % LB_UNSAMPLED_SLOTS, hash >> 32 | 1};
}
