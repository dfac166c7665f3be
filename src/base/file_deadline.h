/*
 * How long the resolver waits for a container's file, which another thread is reading. It stands
 * still for a moment at most; after that the sample can wait aside
 * (resolve/stacks/deferred_samples.h).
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

	/* A file that the last stack lacked, or any stack of a longer wait; else "". */
	char missing[128];
	uint64_t arrivals; /* counts the files that came */
};

/* Starts a round. Most files are read within its allowance, so few samples need to wait aside. */
void lb_file_deadline_renew(struct lb_file_deadline *deadline);
/* Collects a background job that began at `started`, if it is done soon enough. */
bool lb_file_deadline_await(struct lb_file_deadline *deadline,
			    struct lb_background_job *background_job, uint64_t started);
/* The stack in hand lacks a file. If that was first wanted too long ago, this only warns. */
void lb_file_deadline_miss(struct lb_file_deadline *deadline, const char *path,
			   uint64_t wanted_since, struct lb_notes *notes);
/* Warns that a stack has been stored without it. */
void lb_note_unread(struct lb_notes *notes, const char *path);
