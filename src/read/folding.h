/*
 * Stacks without an interpreter's own C frames, which outnumber the program's and say nothing about
 * it. Their time goes to the function that the interpreter was running. What the runtime was doing
 * to the thread would go with them, so it becomes one frame, such as "[gc]".
 *
 * A stack that has no frame of a language stays whole: the runtime's frames are then all there is.
 */
#pragma once

#include "base/collections/map.h"
#include "model/event.h"

/* Set `catalog`, which must not be cleared meanwhile, and zero the rest. */
struct lb_folder {
	struct lb_catalog *catalog;
	size_t modules_seen;
	bool has_sources;
	struct lb_map folded; /* a stack and an activity -> the result, plus one */
	bool failed;
};

/* Replaces an event's stack. `activity` is its enum lb_activity. */
struct lb_error *lb_fold_stack(struct lb_folder *folder, unsigned activity, lb_id *stack);
void lb_folder_release(struct lb_folder *folder);

/* False while there is nothing to fold, as in most recordings. */
static inline bool lb_folder_has_work(struct lb_folder *folder)
{
	const struct lb_catalog *catalog = folder->catalog;

	while (!folder->has_sources &&
	       folder->modules_seen < lb_catalog_count(catalog, LB_TABLE_MODULE))
		folder->has_sources =
			lb_get_module(catalog, folder->modules_seen++)->kind == LB_MODULE_SOURCE;
	return folder->has_sources;
}
