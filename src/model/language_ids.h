/* Numbers that are stored in files. BPF programs include this too. */
#pragma once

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
