/*
 * Work that may block for as long as it likes, done on a thread so that nobody has to wait for it:
 * not even to shut down. While it is under way its job belongs to that thread.
 */
#pragma once

#include "base/error.h"

struct lb_background_job;

/* Owns `job` from here on, even after a failure. */
struct lb_error *lb_background_job_new(void (*work)(void *job), void (*free_job)(void *job),
				       void *job, struct lb_background_job **background_job);
/* Calls work(job) once, on a thread that takes no signals. It must not be under way. */
struct lb_error *lb_background_job_start(struct lb_background_job *background_job);
/* From its start until it is collected. */
bool lb_background_job_is_under_way(const struct lb_background_job *background_job);
/* True, once for each start, if the work is done by `deadline`. A past deadline never waits. */
bool lb_background_job_collect(struct lb_background_job *background_job, uint64_t deadline);
/* Returns at once. Work that is under way frees its job when it ends. */
void lb_background_job_free(struct lb_background_job *background_job);
