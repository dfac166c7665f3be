/* Where a thread waited, in the application's terms: every wait's innermost frame is the same. */
#pragma once

#include "model/catalog.h"

enum lb_wait_object {
	LB_WAIT_FOR_ANYTHING,
	LB_WAIT_FOR_LOCK,
	LB_WAIT_FOR_CHILD, /* a process or a thread, to end */
};

struct lb_wait_site {
	/* The application's innermost. Failing that the same as `call`; none without a stack. */
	lb_id function;
	lb_id call; /* what that function called: "pthread_mutex_lock" */
	enum lb_wait_object object;
	uint64_t path; /* equal for stacks whose user parts have the same functions */
};

struct lb_wait_site lb_wait_site(const struct lb_catalog *catalog, lb_id stack);
