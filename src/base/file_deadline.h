/*
 * How long the recorder's thread waits for a container's file, which another thread is reading. It
 * stands still for a moment at most; after that the sample that needs the file is deferred.
 */
#pragma once

#include "base/background_job.h"
#include "base/clock.h"
#include "base/notes.h"

/* No sample waits longer, and none waits for a file that has been awaited for this long. */
#define LB_LONGEST_WAIT (5 * LB_SECOND)

struct lb_file_deadline {
	uint64_t left; /* how long the resolver may still stand still in this round */
	/* Optional. Called between moments of a longer wait, which ends if it gives false. */
	bool (*meanwhile)(void *context);
	void *context;

	uint64_t arrivals; /* counts the files that came */
};

/* Starts a round. Most files are read within its allowance, so few samples are deferred. */
void lb_file_deadline_renew(struct lb_file_deadline *deadline);
/* Collects a background job that began at `started`, if it is done soon enough. */
bool lb_file_deadline_await(struct lb_file_deadline *deadline,
			    struct lb_background_job *background_job, uint64_t started);
/* The same for anything else. `has_come` waits for it until the time that it is given. */
bool lb_file_deadline_await_that(struct lb_file_deadline *deadline,
				 bool (*has_come)(void *context, uint64_t until), void *context,
				 uint64_t started);
/* Warns that a stack has been stored without the names of a file. */
void lb_note_unread(struct lb_notes *notes, const char *path);
