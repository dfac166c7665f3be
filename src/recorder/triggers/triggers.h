/* Acts on alarms: saves each one's snapshot when its time has come, within the quota, and runs the
 * hook. */
#pragma once

#include "recorder/saver.h"
#include "recorder/triggers/alarms.h"
#include "recorder/triggers/hook.h"

#define LB_TRIGGER_LOG_SIZE 10

struct lb_recorder;

struct lb_trigger_outcome {
	struct lb_trigger_info info;
	char *path;    /* of its snapshot, or NULL */
	char *failure; /* why there is none, or NULL */
};

/* Part of a recorder. All zeroes until lb_triggers_configure(). */
struct lb_triggers {
	struct lb_alarms alarms;
	struct lb_hooks hooks;
	struct lb_alarm saving; /* its info.kind is NULL while none is being saved */
	LB_VECTOR(struct lb_trigger_outcome) log; /* the last few, oldest first */
	uint64_t polled;
	uint64_t missed_before;
};

/* Takes up the recorder's settings, at the start and after they change. */
void lb_triggers_configure(struct lb_recorder *recorder);
/* Does what is due. Gives the time at which there will next be something to do. */
uint64_t lb_triggers_tend(struct lb_recorder *recorder);
/* Saves all that is owed, without waiting for --after. */
void lb_triggers_finish(struct lb_recorder *recorder);
/* Lets a last snapshot, of the whole history, stand for all that is owed. Call both in turn. */
void lb_triggers_claim(struct lb_recorder *recorder, struct lb_save *save);
void lb_triggers_saved(void *recorder, struct lb_save *save);
void lb_triggers_release(struct lb_triggers *triggers);
