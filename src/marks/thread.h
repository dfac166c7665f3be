/* Each thread's place in its process's arena: taken at its first mark, and again after a fork. */
#pragma once

#include "marks/arena.h"

struct lb_thread {
	struct lb_slot_control *control; /* NULL where the arena had no slot left */
	struct lb_slot_data *data;
	const void *channel_users[LB_CHANNEL_COUNT]; /* the stack frame that is writing to each */
	uint64_t next_attempt;			     /* after a failure to make an arena */
	uint32_t epoch;				     /* of the arena that the rest is about */
	uint32_t slot;
	uint32_t serial; /* stands for the thread in records; unlike a tid, it is not soon reused */
	uint32_t depth;	 /* calls under way: more than one in a signal handler */
};

#pragma GCC visibility push(hidden)

/* The other TLS models may call malloc() at a thread's first access. */
extern __thread struct lb_thread lb_self __attribute__((tls_model("initial-exec")));
/* Points into a page that the kernel empties in a child, however that was forked. */
extern struct lb_arena **lb_current_arena;

struct lb_arena *lb_thread_join(void);

#pragma GCC visibility pop

/* Starts a call. Gives the arena, or NULL if there can be none; lb_thread_leave() must follow. */
static inline struct lb_arena *lb_thread_enter(void)
{
	lb_self.depth++;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);

	struct lb_arena **current = __atomic_load_n(&lb_current_arena, __ATOMIC_ACQUIRE);
	struct lb_arena *arena = __atomic_load_n(current, __ATOMIC_ACQUIRE);

	if (__builtin_expect(arena && arena->epoch == lb_self.epoch, 1))
		return arena;
	return lb_thread_join();
}

static inline void lb_thread_leave(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	lb_self.depth--;
}
