/* How to leave the frame at one address: a row, shrunk to what a table can hold by the thousand. */
#pragma once

#include "binary/row.h"

#define LB_MAX_SAVED 12 /* arm64's x19 to x30 */
/* The most bytes between clone's system call and the code that is a new thread's first frame. */
#define LB_MAX_CLONE_TAIL 24

enum lb_rule_kind {
	LB_RULE_NONE,
	LB_RULE_OFFSETS,   /* all but a few in a thousand: the fields below say it all */
	LB_RULE_GENERAL,   /* it takes the whole row */
	LB_RULE_SIGNAL,	   /* the same, in the code that a signal handler returns to */
	LB_RULE_ROOT,	   /* a thread's first frame */
	LB_RULE_NO_RECORD, /* none, in code that is known to keep no frame pointer either */
	LB_RULE_GO,	   /* Go code, with `cfa_offset` bytes of frame, or one of the below */
};

enum lb_go_stack_switch {
	LB_GO_SWITCHES = -1,
	LB_GO_CALLS_C = -2,
	LB_GO_IS_CALLED_BY_C = -3,
};

struct lb_rule {
	int32_t cfa_offset;
	uint32_t saved; /* the registers that are in the frame */
	uint8_t kind;
	uint8_t cfa_register;
	uint16_t depth;		     /* how many words below the CFA slot 0 lies */
	uint8_t slots[LB_MAX_SAVED]; /* in words, for each saved register from the lowest */
};

static inline bool lb_rule_needs_row(const struct lb_rule *rule)
{
	return rule->kind == LB_RULE_GENERAL || rule->kind == LB_RULE_SIGNAL;
}

/* Where a saved register is, in bytes from the CFA. */
static inline int64_t lb_rule_slot(const struct lb_rule *rule, unsigned number)
{
	unsigned position = __builtin_popcount(rule->saved & (LB_REGISTER_BIT(number) - 1));

	return ((int64_t)rule->slots[position] - rule->depth) * 8;
}
