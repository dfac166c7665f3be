#include "read/folding.h"

#include "base/text.h"
#include "model/language.h"

/* In place of an activity: the stack is known to be outside a frame of a language. */
#define OUTER LB_ACTIVITY_COUNT

static const char *const markers[LB_ACTIVITY_COUNT] = {
	[LB_ACTIVITY_GC] = "[gc]",
	[LB_ACTIVITY_SAFEPOINT] = "[safepoint]",
	[LB_ACTIVITY_GIL] = "[GIL]",
	[LB_ACTIVITY_MONITOR] = "[monitor]",
};

/* Node.js links libuv, OpenSSL and zlib into the same binary, and those are worth seeing. */
static bool is_of_node(const char *name)
{
	return strstr(name, "v8::") || lb_starts_with(name, "node::") ||
	       lb_starts_with(name, "Builtins_");
}

static bool is_folded(const struct lb_catalog *catalog, const struct lb_frame *frame)
{
	return frame->flags & LB_FRAME_RUNTIME &&
	       (lb_frame_language(frame) != LB_LANGUAGE_JAVASCRIPT ||
		frame->flags & LB_FRAME_UNNAMED || lb_frame_has_source(catalog, frame) ||
		is_of_node(lb_get_string(catalog, frame->function)));
}

static lb_id add_marker(struct lb_catalog *catalog, lb_id stack, unsigned activity)
{
	struct lb_module module = {lb_add_string(catalog, "[runtime]"), .kind = LB_MODULE_SOURCE};
	struct lb_frame frame = {.module = lb_add_module(catalog, module),
				 .function = lb_add_string(catalog, markers[activity])};

	return lb_add_stack(catalog, (struct lb_stack){stack, lb_add_frame(catalog, frame)});
}

static size_t depth_of(const struct lb_catalog *catalog, lb_id stack)
{
	size_t depth = 0;

	for (; stack; stack = lb_get_stack(catalog, stack)->caller)
		depth++;
	return depth;
}

/* Whether a stack has a frame of a language is the lowest bit. Recursion is as deep as a stack. */
static uint64_t fold(struct lb_folder *folder, lb_id id, unsigned activity)
{
	struct lb_catalog *catalog = folder->catalog;
	uint64_t key = (uint64_t)activity << 32 | id, result = lb_map_get(&folder->folded, key);

	if (result || !id)
		return result - !!result;

	struct lb_stack stack = *lb_get_stack(catalog, id);
	const struct lb_frame *frame = lb_get_frame(catalog, stack.frame);
	bool drops = is_folded(catalog, frame);
	bool is_source = !drops && lb_frame_has_source(catalog, frame);
	uint64_t outer = fold(folder, stack.caller, is_source ? OUTER : activity);
	bool folds = activity == OUTER || is_source || outer & 1;
	lb_id folded = id;

	if (folds)
		folded = drops ? outer >> 1
			       : lb_add_stack(catalog, (struct lb_stack){outer >> 1, stack.frame});
	if (is_source && activity && activity != OUTER)
		folded = add_marker(catalog, folded, activity);
	result = (uint64_t)folded << 1 | folds;
	folder->failed |= !lb_map_put(&folder->folded, key, result + 1);
	return result;
}

struct lb_error *lb_fold_stack(struct lb_folder *folder, unsigned activity, lb_id *stack)
{
	/* A marker must not make a stack deeper than any may be. */
	if (activity >= LB_ACTIVITY_COUNT ||
	    (activity && depth_of(folder->catalog, *stack) >= LB_MAX_STACK_DEPTH))
		activity = LB_ACTIVITY_NONE;
	*stack = fold(folder, *stack, activity) >> 1;
	return folder->failed ? lb_error_no_memory() : NULL;
}

void lb_folder_release(struct lb_folder *folder)
{
	lb_map_release(&folder->folded);
}
