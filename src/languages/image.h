/*
 * One walk, saved: the binary's symbols, the sample, the lines of memory that a reader touched from
 * its first look at the process, and the frames that it gave. So every version's layout can be
 * tested without that version. The native unwinder's part is saved as what it offered to step().
 *
 * An image holds a program's stack and some of its heap, so the recorder writes them only where
 * LOOKBACK_SAVE_IMAGES names a directory.
 */
#pragma once

#include "languages/instance.h"

struct lb_saved_step {
	struct lb_machine_frame frame;
	struct lb_registers registers;
	bool interrupted;
};

/* A walk as the reader was given it. */
struct lb_walk_record {
	const struct lb_vm_instance *instance;
	struct lb_vm_stack stack; /* with all its machine frames, and why unwinding ended */
	pid_t own_tid;
	const struct lb_saved_step *steps;
	size_t step_count;
};

/* Appends a line for each added frame, and one for any activity. */
void lb_describe_walk(const struct lb_vm_walk *walk, struct lb_buffer *text);

/* Walks again, from a cold start. False unless that gives `expected`, by lb_describe_walk(). */
bool lb_image_capture(const struct lb_walk_record *record, const char *expected,
		      struct lb_buffer *image);

struct lb_replay {
	const char *expected; /* in the image */
	struct lb_buffer actual;
	enum lb_vm_status status;
	const struct lb_vm_reader *reader;
	char version[sizeof((struct lb_vm){0}.version)];
};

/*
 * False if it is no image of any of `readers`. With `wrap`, as for a fuzzer, an address that the
 * image lacks reads as some line that it has. Start from zeroes, and release `actual`.
 */
bool lb_image_replay(const void *image, size_t size, const struct lb_vm_reader *const *readers,
		     bool wrap, struct lb_replay *replay);
