/*
 * Work that may block for as long as it likes, done on a thread so that nobody has to wait for it:
 * not even to shut down. A thread that hangs in a file system can be neither cancelled nor joined,
 * so the owner and the thread both count as users of the work's state, and the last one frees it.
 * While the work is under way, its state belongs to the thread.
 */
#pragma once

#include "base/error.h"

struct lb_background_job;

/* Owns `state` from here on, even after a failure. Without `free_state`, it only borrows it. */
struct lb_error *lb_background_job_new(void (*work)(void *state), void (*free_state)(void *state),
				       void *state, struct lb_background_job **job);
/* Calls work(state) once, on a thread that takes no signals. It must not be under way. */
struct lb_error *lb_background_job_start(struct lb_background_job *job);
/* From its start until it is collected. */
bool lb_background_job_is_under_way(const struct lb_background_job *job);
/* True, once for each start, if the work is done by `deadline`. A past deadline never waits. */
bool lb_background_job_collect(struct lb_background_job *job, uint64_t deadline);
/* Returns at once. Work that is under way frees its state when it ends. */
void lb_background_job_free(struct lb_background_job *job);
/* The same, after it has waited for the work until `deadline`. */
void lb_background_job_finish(struct lb_background_job *job, uint64_t deadline);
