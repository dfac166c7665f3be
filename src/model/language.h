/* The languages whose frames are read from their runtimes. The numbers are stored in files. */
#pragma once

#include "model/catalog.h"

enum lb_language_id {
	LB_LANGUAGE_NONE,
	LB_LANGUAGE_PYTHON,
	LB_LANGUAGE_JAVA,
	LB_LANGUAGE_JAVASCRIPT,
	LB_LANGUAGE_PHP,
	LB_LANGUAGE_RUBY,
	LB_LANGUAGE_PERL,
	LB_LANGUAGE_COUNT
};

/* What a runtime was doing to a thread. */
enum lb_activity {
	LB_ACTIVITY_NONE,
	LB_ACTIVITY_GC,	       /* it collects garbage, or is stopped while others do */
	LB_ACTIVITY_SAFEPOINT, /* it is stopped for any other reason */
	LB_ACTIVITY_GIL,       /* it waits for the interpreter's one lock */
	LB_ACTIVITY_MONITOR,   /* it waits for an object's lock */
	LB_ACTIVITY_COUNT
};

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
