/*
 * Decides when each alarm gets its snapshot, and keeps the record of how that went. The recorder
 * asks what is due and saves it. Only one is saved at a time, so that a wave of incidents never
 * holds more than one copy of the history.
 */
#pragma once

#include "capture/capture.h"
#include "recorder/settings.h"
#include "recorder/snapshots/quota.h"
#include "recorder/snapshots/saver.h"
#include "recorder/triggers/alarms.h"
#include "ship/hook.h"

#define LB_TRIGGER_LOG_SIZE 10

struct lb_trigger_log_entry {
	struct lb_trigger_info info;
	char *path;    /* of its snapshot, or NULL */
	char *failure; /* why there is none, or NULL */
};

struct lb_triggers {
	struct lb_capture *capture;
	const struct lb_recorder_settings *settings;
	lb_log_function *say;
	struct lb_alarms alarms;
	struct lb_consumer *consumers; /* of its snapshots; the list ends with these two */
	struct lb_quota quota;
	struct lb_hooks hooks;
	struct lb_alarm saving; /* its info.kind is NULL while none is being saved */
	LB_VECTOR(struct lb_trigger_log_entry) log; /* the last few, oldest first */
	uint64_t polled;
	uint64_t missed_before;
};

/* `triggers` must be all zeroes, and must not move afterwards. */
void lb_triggers_init(struct lb_triggers *triggers, struct lb_capture *capture, const char *prefix,
		      lb_log_function *say);
/* At the start, and after the settings change. */
void lb_triggers_configure(struct lb_triggers *triggers,
			   const struct lb_recorder_settings *settings);
/* Looks at what is still going on, at most once a second. */
void lb_triggers_poll(struct lb_triggers *triggers);
/* When the next snapshot will be due, or LB_FOREVER. */
uint64_t lb_triggers_next_due(const struct lb_triggers *triggers);
/* Describes the next snapshot, due or not, which the caller must submit. There must be one. */
struct lb_save lb_triggers_take(struct lb_triggers *triggers);
/* Lets a snapshot of the whole history stand for all that is owed. None may be under way. */
void lb_triggers_claim(struct lb_triggers *triggers, struct lb_save *save);
void lb_triggers_release(struct lb_triggers *triggers);
