/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds what an mprotect has made executable, with tracepoints alone. The call need not store
 * anything in the tree of mappings, but it does take the lock, and the last thing before it lets go
 * is a tracepoint. bpf_find_vma() would want that lock too, so this walks the tree by itself.
 */
#pragma once

#include "mappings.bpf.h"

#define MAX_TREE_HEIGHT 8
#define NODE_TAG 0xffULL
#define NODE_TYPE_SHIFT 3
#define NODE_TYPE_MASK 0xf
#define PIVOTS 15
#define PIVOTS_WITH_GAPS 9
#define MAX_AREAS 65536

struct descent {
	uint64_t address;
	uint64_t entry;
	bool at_leaf;
};

static long descend(uint32_t level, struct descent *descent)
{
	uint64_t type = descent->entry >> NODE_TYPE_SHIFT & NODE_TYPE_MASK, pivots[PIVOTS];
	bool has_gaps = type == bpf_core_enum_value(enum maple_type, maple_arange_64);
	void *node = (void *)(descent->entry & ~NODE_TAG);
	struct maple_arange_64___hooks *with_gaps = node;
	struct maple_range_64___hooks *plain = node;
	void **slots = has_gaps ? with_gaps->slot : plain->slot;
	int index = 0;

	/* Both kinds of node have them here. Past the last that is in use comes a 0. */
	if (bpf_probe_read_kernel(pivots, sizeof(pivots), plain->pivot))
		return true;
#pragma unroll
	for (int i = 0; i < PIVOTS; i++) {
		if ((has_gaps && i == PIVOTS_WITH_GAPS) || (i && !pivots[i]) ||
		    pivots[i] >= descent->address)
			break;
		index++;
	}
	if (bpf_probe_read_kernel(&descent->entry, sizeof(descent->entry), &slots[index]))
		return true;
	return descent->at_leaf = type == bpf_core_enum_value(enum maple_type, maple_leaf_64);
}

struct protection {
	uint64_t next, end;
	uint64_t mm, root;
	uint32_t draft_index;
	bool confused;
};

/* The call itself stops at a hole. */
static long next_area(uint32_t index, struct protection *range)
{
	struct descent descent = {range->next, range->root};
	struct vm_area_struct___hooks *area;

	if (range->next >= range->end)
		return true;
	bpf_loop(MAX_TREE_HEIGHT, descend, &descent, 0);
	if (descent.at_leaf && !descent.entry)
		return true;
	area = area_at(descent.entry);
	range->next = area->vm_end;
	if (!descent.at_leaf || (uint64_t)area->vm_mm != range->mm ||
	    area->vm_start > descent.address || range->next <= descent.address)
		return range->confused = true;
	if (area->vm_flags & VMA_EXECUTABLE)
		tell_of_mapping(area, range->draft_index, area->vm_lock_seq);
	return false;
}

static __always_inline bool read_call(const void *registers,
				      const volatile struct lb_hook_call *call, uint32_t number,
				      uint64_t mask, struct protection *range)
{
	uint64_t length = 0, protection = 0;

	if (number != call->number)
		return false;
	bpf_probe_read_kernel(&protection, sizeof(protection), registers + call->protection_at);
	if (!(protection & PROTECTION_EXECUTABLE) &&
	    !(more_of(bpf_get_current_task_btf())->personality & PERSONALITY_READ_IMPLIES_EXEC))
		return false;
	bpf_probe_read_kernel(&range->next, sizeof(range->next), registers + call->start_at);
	bpf_probe_read_kernel(&length, sizeof(length), registers + call->length_at);
	range->next &= mask;
	range->end = range->next + (length & mask);
	return true;
}

/* No other call that has one of these numbers takes the lock for writing. */
static __always_inline bool read_protection(struct task_struct *task, struct protection *range)
{
	/* The top byte of an address may be a tag. */
	const uint64_t untagged = UINT64_MAX >> 8;
	const void *registers = (void *)bpf_task_pt_regs(task);
	uint32_t number = 0;

	bpf_probe_read_kernel(&number, sizeof(number), registers + config.mprotect.number_at);
	return read_call(registers, &config.mprotect, number, untagged, range) ||
	       read_call(registers, &config.pkey_mprotect, number, untagged, range) ||
	       read_call(registers, &config.mprotect32, number, UINT32_MAX, range) ||
	       read_call(registers, &config.pkey_mprotect32, number, UINT32_MAX, range);
}

static __always_inline void tell_of_protection(struct task_struct *task, uint32_t draft_index)
{
	struct protection range = {.draft_index = draft_index};
	struct draft *draft;

	if (!read_protection(task, &range))
		return;
	range.mm = (uint64_t)more_of(task)->mm;
	range.root = (uint64_t)more_of(task)->mm->mm_mt.ma_root;
	bpf_loop(MAX_AREAS, next_area, &range, 0);
	/* The tree is not as we know it, so /proc must tell. */
	if (range.confused && (draft = find_draft(draft_index)) &&
	    begin(&draft->mapping.head, LB_HOOK_REFUSAL, task, bpf_ktime_get_ns()))
		refuse(task, LB_HOOK_CODE_MAPPINGS, &draft->mapping.head);
}
