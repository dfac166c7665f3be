/*
 * Warnings from code that may not print: things that went less than well while the work goes on.
 * Each distinct note is kept and announced once. All zeroes is an empty list, and every function
 * accepts a NULL list. Not thread-safe.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define LB_MAX_NOTES 100

struct lb_notes {
	LB_VECTOR(char *) texts;
	void (*announce)(const char *text); /* optional */
};

void lb_note(struct lb_notes *notes, const char *format, ...) LB_PRINTF(2, 3);
/* Turns an error, if there is one, into a note, and frees it. True if there was one. */
bool lb_note_error(struct lb_notes *notes, struct lb_error *error);
void lb_notes_release(struct lb_notes *notes);
