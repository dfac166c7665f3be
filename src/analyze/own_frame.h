/* The one frame that a stack is charged to: the application's innermost, where it has any. */
#pragma once

#include "analyze/frame_role.h"

/* The innermost frame of the lowest rank is charged with a stack. Lower ranks are the roles of
 * frames that a runtime gave. */
enum {
	LB_RANK_NATIVE_APPLICATION = LB_ROLE_LANGUAGE,
	LB_RANK_LIBRARY,
	LB_RANK_KERNEL,
	LB_RANK_SCHEDULER,
};

unsigned lb_frame_rank(const struct lb_catalog *catalog, lb_id frame);

/* All zeroes is empty. It notices when the catalog has forgotten. */
struct lb_own_frames {
	uint64_t generation;
	LB_VECTOR(uint8_t) ranks;
	LB_VECTOR(lb_id) of_stack;
	bool failed;
};

lb_id lb_own_frame(struct lb_own_frames *known, const struct lb_catalog *catalog, lb_id stack);
void lb_own_frames_release(struct lb_own_frames *known);
