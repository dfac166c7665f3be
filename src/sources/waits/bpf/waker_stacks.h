/*
 * Joins each waker's stack, which comes as a sample of its own, to the waits that it ended.
 *
 * The waker's sample is the earlier one, so mostly its stack is known when a wait comes. But either
 * may be put aside in the resolver, for a runtime's memory or for a file that is still being read.
 * So a wait passes through `waits` on its way out, and is held there while its waker's stack is
 * due. A stack that was refused or lost is told of in its place: a gap would say that waits were.
 */
#pragma once

#include "base/collections/map.h"
#include "model/translator.h"
#include "resolve/resolver.h"

struct lb_waker_stacks {
	struct lb_sink waits;

	/* Private. */
	struct lb_sink wakers, *next;
	struct lb_resolver *resolver;
	struct lb_map stacks[2]; /* by key, the newer first */
	uint64_t aged_at;
	LB_VECTOR(struct lb_event) held; /* in `catalog`, since the resolver's may be cleared */
	struct lb_catalog catalog;
	struct lb_translator in, out;
};

/* Start from zeroes. It must not move. */
void lb_waker_stacks_init(struct lb_waker_stacks *stacks, struct lb_resolver *resolver,
			  struct lb_sink *next);
void lb_waker_stacks_release(struct lb_waker_stacks *stacks);

/* The waker's tid and `time` name the stack. */
struct lb_error *lb_waker_stacks_add(struct lb_waker_stacks *stacks, const struct lb_sample *sample,
				     uint64_t time);
/* Asks for that stack as the wait's other one. The wait must then go into `waits`. */
void lb_waker_stacks_ask(const struct lb_waker_stacks *stacks, pid_t tid, uint64_t time,
			 struct lb_event *wait);
/* Forgets the stacks that no wait can still ask for. */
void lb_waker_stacks_age(struct lb_waker_stacks *stacks, uint64_t now);
