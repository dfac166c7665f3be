#include "analyze/own_frame.h"

#include "model/language.h"

unsigned lb_frame_rank(const struct lb_catalog *catalog, lb_id id)
{
	const struct lb_frame *frame = lb_get_frame(catalog, id);
	const char *name = lb_get_string(catalog, frame->function);
	enum lb_frame_role role = lb_frame_role(catalog, id);

	if (role == LB_ROLE_KERNEL)
		return strstr(name, "schedule") || strstr(name, "finish_task_switch")
			       ? LB_RANK_SCHEDULER
			       : LB_RANK_KERNEL;
	if (lb_frame_has_source(catalog, frame))
		return role < LB_ROLE_LANGUAGE ? role : LB_RANK_LIBRARY;
	return lb_role_is_application(role) ? LB_RANK_NATIVE_APPLICATION : LB_RANK_LIBRARY;
}

/* Recursion is as deep as a stack. */
static lb_id find(struct lb_own_frames *known, const struct lb_catalog *catalog, lb_id id)
{
	if (!id || known->of_stack.items[id])
		return known->of_stack.items[id];

	struct lb_stack stack = *lb_get_stack(catalog, id);
	lb_id outer = find(known, catalog, stack.caller);
	uint8_t *ranks = known->ranks.items;

	ranks[stack.frame] = ranks[stack.frame] ?: lb_frame_rank(catalog, stack.frame);
	return known->of_stack.items[id] =
		       outer && ranks[outer] < ranks[stack.frame] ? outer : stack.frame;
}

lb_id lb_own_frame(struct lb_own_frames *known, const struct lb_catalog *catalog, lb_id stack)
{
	if (known->generation != catalog->generation)
		known->ranks.count = known->of_stack.count = 0;
	known->generation = catalog->generation;
	if (stack >= known->of_stack.count)
		known->failed |= !lb_vector_extend(&known->ranks,
						   lb_catalog_count(catalog, LB_TABLE_FRAME)) ||
				 !lb_vector_extend(&known->of_stack,
						   lb_catalog_count(catalog, LB_TABLE_STACK));
	return known->failed ? 0 : find(known, catalog, stack);
}

void lb_own_frames_release(struct lb_own_frames *known)
{
	lb_vector_release(&known->ranks);
	lb_vector_release(&known->of_stack);
}
