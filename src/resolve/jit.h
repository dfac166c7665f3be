/* Names for JIT-compiled code in live processes, from their perf maps. All zeroes is switched off.
 */
#pragma once

#include "base/io/timer.h"
#include "base/notes.h"
#include "base/rate_limit.h"
#include "resolve/tasks/tasks.h"

#define LB_MAX_JIT_PROCESSES 256
#define LB_MAX_JIT_MEMORY (24 * LB_MIB)

struct lb_jits {
	bool are_ours; /* the processes run on this host, now */
	struct lb_notes *notes;
	struct lb_file_deadline *deadline;
	struct lb_loop *loop;
	struct lb_timer timer; /* open while the size of any map is polled */
	struct lb_map by_pid;
	size_t memory;
	struct lb_rate_limit reading;
	uint64_t sample_time;
	uint64_t needed_since; /* few samples are still to come from before this */
	uint64_t measured_at;  /* the sizes of all maps */
	uint64_t advised_at;
	uint64_t samples;
	uint8_t sightings[8]; /* of each known runtime, without its map */
};

/* Call it as soon as a process maps anonymous code, while its /tmp can still be reached. */
void lb_jits_catch(struct lb_jits *jits, pid_t pid, pid_t tid);
/* Call it before each batch of samples. While `samples_wait`, a map outlasts its process. */
void lb_jits_advance(struct lb_jits *jits, const struct lb_tasks *tasks, bool samples_wait);
/* Call it before naming a stack. It notes what to switch on in a runtime that has no map. */
void lb_jits_see_stack(struct lb_jits *jits, const struct lb_thread *thread, uint64_t time,
		       const uint64_t *addresses, size_t count);
/* NULL where there is none, or the deadline says that the map is missing. Good until the next call.
 */
const char *lb_jits_name(struct lb_jits *jits, const struct lb_thread *thread, uint64_t address);
/*
 * Closes the map and the /tmp of a process that has ended. False where it must be asked again: a
 * sample from before `exit_time` still waits, or the map is being read.
 */
bool lb_jits_let_go(struct lb_jits *jits, pid_t pid, uint64_t exit_time, uint64_t oldest_waiting);
void lb_jits_release(struct lb_jits *jits);
