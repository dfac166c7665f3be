/*
 * Carries events from one catalog into another, copying only the rows that they use. It follows
 * either catalog through a clearing. Without memory ids become 0 and lb_catalog_check(to) fails.
 */
#pragma once

#include "model/event.h"

struct lb_translator {
	const struct lb_catalog *from;
	struct lb_catalog *to;
	/*
	 * Optional. Edits a copy of a row, still in the ids of `from`, before anything that it
	 * refers to is carried over. Zeroing the whole row turns it into "none".
	 */
	void (*edit)(struct lb_translator *translator, enum lb_table table, void *row);

	/* Private; start them at zero. */
	LB_VECTOR(lb_id) known[LB_TABLE_COUNT]; /* the id in `to`, plus one */
	uint64_t from_generation;
	uint64_t to_generation;
};

lb_id lb_translate(struct lb_translator *translator, enum lb_table table, lb_id id);
void lb_translate_event(struct lb_translator *translator, struct lb_event *event);
void lb_translator_release(struct lb_translator *translator);

/* For one task, where no translator is kept. */
static inline lb_id lb_translate_task(const struct lb_catalog *from, lb_id task,
				      struct lb_catalog *to)
{
	LB_CLEANUP(lb_translator_release) struct lb_translator translator = {from, to};

	return lb_translate(&translator, LB_TABLE_TASK, task);
}
