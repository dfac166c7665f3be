/*
 * Warnings from code that may not print: things that went less than well while the work goes on.
 *
 * A warning that repeats is announced once, and counted. A recorder runs for months beside tenants
 * that can provoke any number of distinct ones, so each owner has its own allowance for each type,
 * and what has not happened for a while expires. Those past an allowance are counted in one note.
 *
 * All zeroes is an empty list, and every function accepts a NULL list. Not thread-safe.
 */
#pragma once

#include "base/collections/vector.h"
#include "base/error.h"

/* Past this, only the notes without an owner are still added, up to their allowances. */
#define LB_MAX_NOTES 256
/* For one type and one owner. */
#define LB_MAX_FAILURE_NOTES 100
#define LB_MAX_LIKE_NOTES 20

enum lb_note_type {
	LB_NOTE_FAILURE, /* anything that has no other type */
	LB_NOTE_NAMES,	 /* some frames have no names */
	LB_NOTE_BUDGET,
	LB_NOTE_TRIGGER, /* another one, which shares the snapshot */
	/* These two are states, and hold until lb_notes_end(). */
	LB_NOTE_HOST,	/* what the host or the recorder's privileges do not allow */
	LB_NOTE_SOURCE, /* a source is off, or records less than it was asked to */
	LB_NOTE_TYPE_COUNT,
};

extern const char *const lb_note_type_names[LB_NOTE_TYPE_COUNT];

struct lb_note {
	enum lb_note_type type;
	char *text;
	char *owner;	      /* the outermost container that it is about, or NULL */
	uint64_t first, last; /* both 0 where unknown; `last` is LB_FOREVER while a state holds */
	uint64_t count;
};

/* Writes a line to the operator's log, from any thread. The program supplies it. */
typedef void lb_log_function(const char *format, ...) LB_PRINTF(1, 2);

struct lb_notes {
	LB_VECTOR(struct lb_note) list;
	void (*announce)(const char *text); /* optional */
	bool timed;			    /* new notes get the present time */
};

void lb_note(struct lb_notes *notes, const char *format, ...) LB_PRINTF(2, 3);
void lb_note_as(struct lb_notes *notes, enum lb_note_type type, const char *format, ...)
	LB_PRINTF(3, 4);
/* These turn an error, if there is one, into a note, and free it. True if there was one. */
bool lb_note_error(struct lb_notes *notes, struct lb_error *error);
bool lb_note_error_as(struct lb_notes *notes, enum lb_note_type type, struct lb_error *error);
/* The same for an error that the caller keeps, to note it again. */
void lb_note_kept_error(struct lb_notes *notes, enum lb_note_type type,
			const struct lb_error *error);

/* Adds a copy, or adds to the note that it repeats. */
void lb_notes_add(struct lb_notes *notes, const struct lb_note *note);
void lb_notes_add_all(struct lb_notes *notes, const struct lb_notes *others);

/* The states of this type no longer hold. */
void lb_notes_end(struct lb_notes *notes, enum lb_note_type type);
/* Drops what last happened before `time`. */
void lb_notes_expire(struct lb_notes *notes, uint64_t time);
void lb_notes_release(struct lb_notes *notes);
