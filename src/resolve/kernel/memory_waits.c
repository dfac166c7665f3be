#include "resolve/kernel/memory_waits.h"

static const struct {
	const char *word, *target;
} clues[] = {
	{"handle_over_high", "memory.high"},
	{"try_to_free_mem_cgroup_pages", "reclaim"},
	{"try_to_free_pages", "reclaim"},
	{"try_to_compact_pages", "compaction"},
	{"do_swap_page", "swap"},
	{"shmem_swapin_folio", "swap"},
};

/* The outermost clue wins: a cgroup that is over memory.high is made to reclaim. */
static const char *reason_in(const struct lb_catalog *catalog, lb_id stack)
{
	const char *reason = NULL;

	for (; stack; stack = lb_get_stack(catalog, stack)->caller) {
		const struct lb_frame *frame =
			lb_get_frame(catalog, lb_get_stack(catalog, stack)->frame);

		if (lb_get_module(catalog, frame->module)->kind != LB_MODULE_KERNEL)
			break;
		for (size_t i = 0; i < LB_COUNT(clues); i++)
			if (strstr(lb_get_string(catalog, frame->function), clues[i].word))
				reason = clues[i].target;
	}
	return reason;
}

void lb_put_memory_target(struct lb_catalog *catalog, lb_id stack, struct lb_event *wait)
{
	uint64_t *at = wait->at;
	const char *reason =
		at[LB_COL_STATE] == LB_WAIT_RUNNABLE ? NULL : reason_in(catalog, stack);

	if (!reason)
		return;
	at[LB_COL_TARGET_KIND] = LB_TARGET_MEMORY;
	at[LB_COL_TARGET] = lb_add_string(catalog, reason);
	at[LB_COL_PEER] = at[LB_COL_CONNECTION] = at[LB_COL_SINCE_REQUEST] = 0;
}
