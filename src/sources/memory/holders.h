/*
 * The processes that hold memory, each with its sampled pages.
 *
 * A page can stay for months, and the recorder's catalog is cleared every few minutes. So their
 * stacks and tasks are in a catalog of their own, which is copied anew when it has doubled. Pages
 * and stacks are both bounded: a tenant with more than its share has its pages thinned.
 */
#pragma once

#include "capture/context.h"
#include "model/translator.h"
#include "sources/memory/round.h"

struct lb_holder {
	struct lb_pages pages;
	pid_t tid;	 /* a live thread, the main one if it can */
	uint64_t serial; /* of its struct lb_process */
	lb_tenant_id tenant;
	lb_id task;
	uint64_t seen_at;  /* when it was last found alive */
	uint64_t ended_at; /* 0 while it lives */
	bool is_oom_victim;
	bool has_last_census;
	bool awaits_stacks;

	struct lb_memory_state state; /* its footprint follows the samples between two readings */
	uint64_t read_at;
	bool was_touched; /* since then */
	uint64_t touched_at;
	uint64_t earlier; /* the most that can be left of what it had before the recording */

	struct lb_map told; /* the bytes of each row of its last census */
	uint64_t told_at;
	uint64_t counted_at, counted; /* when its counters were last written, and their sum */
};

struct lb_holders {
	struct lb_capture *capture;
	const struct lb_memory_hooks *hooks;
	struct lb_map by_pid;
	struct lb_catalog catalog;
	struct lb_translator in, out;
	bool has_listed; /* those that are added until then are older than the recording */

	/* Private. */
	struct lb_map stacks; /* that have come for samples, by their number */
	size_t page_count;    /* at most */
	size_t copied_size;   /* of the catalog */
};

void lb_holders_init(struct lb_holders *holders, struct lb_capture *capture,
		     const struct lb_memory_hooks *hooks);
/* It starts anew after an exec. NULL without memory. */
struct lb_holder *lb_holder_of(struct lb_holders *holders, const struct lb_thread *thread);
/* Finds new processes, and gives an `ended_at` to those that have gone. */
struct lb_error *lb_holders_follow(struct lb_holders *holders, uint64_t now);

/* Takes a sample's stack, which may come before lb_holder_touch() or seconds after it. */
struct lb_error *lb_holders_take_stack(struct lb_holders *holders, uint32_t number, lb_id stack,
				       enum lb_stack_end end);
struct lb_error *lb_holder_touch(struct lb_holders *holders, struct lb_holder *holder,
				 const struct lb_touch *touch, uint32_t number,
				 enum lb_backing backing);
/* Gives pages the stacks that came late, and keeps the catalog within its bound. */
struct lb_error *lb_holders_settle(struct lb_holders *holders);

void lb_holder_free(struct lb_holder *holder);
void lb_holders_release(struct lb_holders *holders);
