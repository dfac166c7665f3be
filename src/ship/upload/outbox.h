/*
 * The queue of snapshots to be uploaded: a directory of symbolic links to them, each named as
 * its object will be. A link takes no space from the quota and does not hold a snapshot against
 * it; one that leads nowhere is a loss to report.
 *
 * A link is made before its snapshot, under a hidden name, and is shown once that is whole. So
 * wherever the recorder is killed, there is no snapshot that the queue does not know of. A table's
 * link is made afterwards, and again at each start: see converter.h.
 */
#pragma once

#include "base/collections/vector.h"
#include "model/table_files.h"

#define LB_OUTBOX_DIRECTORY "uploads"
#define LB_TABLES_DIRECTORY "tables"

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

/* Of the recorder's tables. One that is queued already stays so. */
struct lb_error *lb_outbox_add_table(const char *queue, const struct lb_table_file *file);

/* Replaces `entries` with those that there are, oldest first. */
struct lb_error *lb_outbox_list(const char *queue, lb_outbox_entries *entries);
/* The file, or -1 with errno. */
int lb_outbox_open(const char *queue, const struct lb_outbox_entry *entry);
/* A table goes with its link. */
struct lb_error *lb_outbox_remove(const char *queue, const struct lb_outbox_entry *entry);

/* Whether a trigger of this kind saved it. */
bool lb_outbox_entry_is_of(const struct lb_outbox_entry *entry, const char *kind);
bool lb_outbox_entry_is_table(const struct lb_outbox_entry *entry);

struct lb_table_key {
	char text[320]; /* "cpu/date=2026-01-31/NAME.parquet" */
};

struct lb_error *lb_outbox_table_key(const char *queue, const struct lb_outbox_entry *entry,
				     struct lb_table_key *key);
