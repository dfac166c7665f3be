/* What a --trigger says: KIND[:SUBJECT][:THRESHOLD][@CONTAINER]. */
#pragma once

#include "base/option.h"

enum lb_trigger_kind {
	LB_TRIGGER_CRASH,
	LB_TRIGGER_OOM,
	LB_TRIGGER_REQUEST,
	LB_TRIGGER_THROTTLING,
	LB_TRIGGER_PRESSURE,
	LB_TRIGGER_SPIKE,
	LB_TRIGGER_RDMA,
	LB_TRIGGER_WAIT,
	LB_TRIGGER_SPAN,
	LB_TRIGGER_TRACEPOINT,
	LB_TRIGGER_STALL,
	LB_TRIGGER_CRASH_LOOP,
	LB_TRIGGER_KIND_COUNT
};

struct lb_trigger_rule {
	enum lb_trigger_kind kind;
	char subject[160];   /* a resource, a state, a span or a tracepoint; "" for any */
	char container[256]; /* a name, an id prefix or a glob; "" for any */
	double threshold;    /* a fraction, a factor, a count or nanoseconds, by kind */
};

struct lb_rule_hit {
	uint64_t time;
	char text[512]; /* what happened, to follow the name of whom it happened to */
};

struct lb_rules {
	LB_VECTOR(struct lb_trigger_rule) items;
	bool no_defaults;
};

const char *lb_trigger_kind_name(enum lb_trigger_kind kind);

/* Adds to a struct lb_rules; "none" empties it, and turns the defaults off. */
lb_option_parser lb_option_trigger;
/* Adds the default for each kind that has no rule. Those that watch levels need `unattended`. */
struct lb_error *lb_rules_add_defaults(struct lb_rules *rules, bool unattended);
