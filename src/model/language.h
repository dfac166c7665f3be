/* The languages whose frames are read from their runtimes. */
#pragma once

#include "model/catalog.h"
#include "model/language_ids.h"

/* What follows "waited", as in "for the GIL"; "" for none or an unknown one. */
const char *lb_activity_phrase(unsigned activity);
/* As in "python", and "" for none or an unknown one. */
const char *lb_language_name(unsigned language);

/* Whether a language's runtime gave the frame, rather than the native unwinder. */
static inline bool lb_frame_has_source(const struct lb_catalog *catalog,
				       const struct lb_frame *frame)
{
	return lb_get_module(catalog, frame->module)->kind == LB_MODULE_SOURCE;
}

/* Whether it gave any of the stack's. */
bool lb_stack_has_source(const struct lb_catalog *catalog, lb_id stack);
