/* What sort of thing a thread was waiting for, by its wait's target and the names on its stack. */
#pragma once

#include "analyze/frame_role.h"
#include "base/collections/map.h"
#include "model/event.h"

/* In order of how likely a thread is to idle there. */
enum lb_wait_nature {
	LB_NATURE_CPU,
	LB_NATURE_STOPPED, /* by a signal or the freezer */
	LB_NATURE_PAUSED,  /* by its own runtime */
	LB_NATURE_MEMORY,
	LB_NATURE_DISK,
	LB_NATURE_LOCK, /* nobody idles on this or any before it */
	LB_NATURE_SEMAPHORE,
	LB_NATURE_REPLY, /* on a connection that it opened */
	LB_NATURE_INPUT, /* a pipe, or anything not known */
	LB_NATURE_SLEEP,
	LB_NATURE_CHILD, /* this and the rest are idleness unless they interrupt work */
	LB_NATURE_CONDITION,
	LB_NATURE_POLL,
	LB_NATURE_WORK, /* a client, a signal, a runtime's scheduler */
};

/* What the frames of one stack tell. */
struct lb_wait_clues {
	uint16_t depth; /* in user frames, without an interpreter's own inside its language's */
	uint8_t nature;
	bool in_event_loop;
	bool sends; /* it waits for room, and not for data */
	bool has_source;
	bool in_libraries; /* its language's frames are known, and none is the application's */
};

/* All zeroes is empty. */
struct lb_clue_cache {
	lb_role_cache roles;
	struct lb_map of_function;
};

struct lb_wait_clues lb_wait_clues(struct lb_clue_cache *cache, const struct lb_catalog *catalog,
				   lb_id stack);
void lb_clue_cache_release(struct lb_clue_cache *cache);

enum lb_wait_nature lb_wait_nature(struct lb_wait_clues clues, const struct lb_event *wait);
