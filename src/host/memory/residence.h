/*
 * Whether single pages of a process are resident, by its pagemap. That can wait for ever for a
 * process that is stuck, so call these from a thread that may.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct lb_residence {
	int pagemap;
	int page_flags; /* opened at its first use */
	uint64_t page_size;
};

struct lb_page_state {
	bool is_resident;
	bool is_anonymous;
	bool is_exclusive; /* no other process maps it */
	uint64_t frame;	   /* 0 without CAP_SYS_ADMIN */
};

/* Close it after a failure too. */
bool lb_residence_open(struct lb_residence *residence, pid_t tid);
void lb_residence_close(struct lb_residence *residence);
/* False if the process has gone. */
bool lb_residence_of(const struct lb_residence *residence, uint64_t address,
		     struct lb_page_state *state);
/* Whether the page is part of a transparent huge one of `size`. */
bool lb_residence_is_huge(struct lb_residence *residence, const struct lb_page_state *state,
			  uint64_t size);

/* How many of its `anonymous` bytes another process maps too. Those that were not seen count. */
uint64_t lb_estimate_inherited(pid_t tid, uint64_t anonymous, uint64_t deadline);
