/*
 * Stacks that were worked out a moment ago, by a hash of all that they were worked out from. Only
 * for an archive, whose names never change. It is direct-mapped and small enough to stay in the
 * processor's cache, which is the point of it: what it forgets, the catalog still has.
 */
#pragma once

#include "base/hash.h"
#include "model/catalog.h"

#define LB_MEMO_SLOTS 32768

struct lb_memo_slot {
	uint64_t key;
	lb_id id;
	uint32_t detail;
};

struct lb_stack_memo {
	/* Each state of the kernel's code, or of a process's, has a number of its own. */
	uint64_t serials;
	uint64_t kernel_serial;
	struct lb_memo_slot slots[LB_MEMO_SLOTS];
};

/* A key that stands for both. */
static inline uint64_t lb_memo_key(uint64_t key, uint64_t more)
{
	return lb_hash_u64(lb_hash_u64(key) ^ more);
}

/* NULL where it is not known. */
static inline const struct lb_memo_slot *lb_memo_get(const struct lb_stack_memo *memo, uint64_t key)
{
	const struct lb_memo_slot *slot = &memo->slots[key % LB_MEMO_SLOTS];

	return slot->key == key ? slot : NULL;
}

static inline struct lb_memo_slot lb_memo_put(struct lb_stack_memo *memo, uint64_t key, lb_id id,
					      uint32_t detail)
{
	return memo->slots[key % LB_MEMO_SLOTS] = (struct lb_memo_slot){key, id, detail};
}
