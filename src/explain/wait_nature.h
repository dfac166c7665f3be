/* What a thread was waiting for, as far as the names on its stack tell. */
#pragma once

#include "explain/evidence.h"

enum lb_wait_nature {
	LB_NATURE_STOPPED, /* by a signal, the freezer or its own runtime */
	LB_NATURE_DISK,
	LB_NATURE_LOCK,
	LB_NATURE_SLEEP,
	LB_NATURE_ANSWER, /* a read, or anything not known */
	LB_NATURE_WORK,	  /* where idle threads wait: an event loop, a queue, a signal */
};

enum lb_wait_nature lb_wait_nature(const struct lb_evidence *evidence,
				   const struct lb_interval *wait);
