/* What to capture. Each member has a row in the table. */
#pragma once

#include "base/option.h"
#include "capture/event_settings.h"
#include "host/runtimes/runtimes.h"

#define LB_DEFAULT_FREQUENCY 99

enum lb_stack_mode {
	LB_STACKS_UNWIND,
	LB_STACKS_FRAME_POINTERS,
};

struct lb_capture_settings {
	uint64_t frequency;
	bool frequency_is_chosen;
	unsigned stacks;
	uint64_t stack_size;
	bool stack_size_is_chosen;
	uint64_t waits;	       /* the shortest that is kept; 0 for none */
	uint64_t fault_period; /* 0 for none */
	uint64_t ring_budget;  /* 0 for the default */
	bool keeps_arguments;
	struct lb_event_choices events;
	const char *sysfs; /* NULL for /sys */
	struct lb_runtime_roots runtime_roots;
};

extern const struct lb_option lb_capture_options[];
extern const char *const lb_stack_mode_names[];

void lb_capture_settings_init(struct lb_capture_settings *settings);
