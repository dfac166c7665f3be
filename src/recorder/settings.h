/* The settings that run and record share. */
#pragma once

#include "capture/settings.h"
#include "recorder/triggers/rule.h"
#include "store/archive/retention.h"

struct lb_recorder_settings {
	struct lb_capture_settings capture;
	uint64_t history;
	uint64_t history_size; /* 0 to fit it to the host */
	/* For both, 0 fits it to the host, and UINT64_MAX is none. */
	uint64_t cpu_budget;	/* nanoseconds a second */
	uint64_t memory_budget; /* bytes */
	const char *config;
	struct lb_retention keep; /* only record has an archive */

	struct lb_rules triggers;
	uint64_t before;
	uint64_t after;
	uint64_t cooldown;
	uint64_t quota;
	const char *hook;
	uint64_t hook_timeout;
};

/* For all but `capture`, which has a table of its own. */
extern const struct lb_option lb_recorder_options[];
extern const struct lb_option lb_trigger_options[];
extern const struct lb_option lb_archive_options[];

/* These two take the struct, in the way of an option group. */
void lb_recorder_settings_init(void *described);
void lb_recorder_settings_release(void *described);
/* After the last option: adds the default triggers, and the events that triggers need. */
struct lb_error *lb_recorder_settings_finish(struct lb_recorder_settings *settings,
					     bool unattended);
uint64_t lb_history_size_of(const struct lb_recorder_settings *settings);
