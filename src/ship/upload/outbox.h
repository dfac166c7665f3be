/*
 * The queue of snapshots to be uploaded: a directory of symbolic links to them, each named as
 * its object will be. A link takes no space from the quota and does not hold a snapshot against
 * it; one that leads nowhere is a loss to report.
 *
 * A link is made before its snapshot, under a hidden name, and is shown once that is whole. So
 * wherever the recorder is killed, there is no snapshot that the queue does not know of.
 */
#pragma once

#include "base/collections/vector.h"
#include "base/error.h"

#define LB_OUTBOX_DIRECTORY "uploads"

struct lb_outbox_entry {
	char name[128]; /* "20260131T235959.123Z-crash-web.TAG.lbk" */
	uint64_t size;
	uint64_t written; /* by the wall clock */
	bool gone;
};

typedef LB_VECTOR(struct lb_outbox_entry) lb_outbox_entries;

/* For whoever saves a snapshot: call the first before that, and the second after, saved or not. */
struct lb_error *lb_outbox_expect(const char *queue, const char *snapshot,
				  struct lb_outbox_entry *entry);
struct lb_error *lb_outbox_settle(const char *queue, const struct lb_outbox_entry *entry);
/* Settles what a killed recorder was expecting. Nothing may be being saved. */
struct lb_error *lb_outbox_recover(const char *queue);

/* Replaces `entries` with those that there are, oldest first. */
struct lb_error *lb_outbox_list(const char *queue, lb_outbox_entries *entries);
/* The snapshot, or -1 with errno. */
int lb_outbox_open(const char *queue, const struct lb_outbox_entry *entry);
struct lb_error *lb_outbox_remove(const char *queue, const struct lb_outbox_entry *entry);

/* Whether a trigger of this kind saved it. */
bool lb_outbox_entry_is_of(const struct lb_outbox_entry *entry, const char *kind);
