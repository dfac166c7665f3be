/*
 * Reads lookback snapshots and perf.data files. Build with `pkg-config --cflags --libs lookback`;
 * liblookback(3) is the manual.
 *
 * A function that can fail returns an error, NULL on success, which the caller frees. Nothing here
 * prints or exits. A file and its cursors belong to one thread at a time.
 *
 * A struct starts with its size, so that it can grow: zero it and set `size` to its sizeof.
 *
 * Strings live until their file is closed. They are bytes that a container chose, and may be any
 * but NUL: escape them before you show them.
 */
#ifndef LOOKBACK_LOOKBACK_H
#define LOOKBACK_LOOKBACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lookback_error lookback_error;
typedef struct lookback_file lookback_file;
typedef struct lookback_cursor lookback_cursor;

/* Names the thing and the cause. */
const char *lookback_error_message(const lookback_error *error);
/* The errno value behind it; EINVAL for a bad argument, and 0 where there is none. */
int lookback_error_number(const lookback_error *error);
void lookback_error_free(lookback_error *error);

struct lookback_open_options {
	size_t size;
	const char *debug_dir; /* debug files here add names, inlined functions and source lines */
	const char *symfs;     /* for perf.data: its binaries lie under this directory */
	const char *recorder_dir; /* for a NULL path: as --dir */
};

/*
 * Opens a snapshot or a perf.data file, plain, gzip or zstd, by content; or all the snapshots below
 * a directory, as one; or, with a NULL path, this host's own record up to now. `options` may be
 * NULL.
 */
lookback_error *lookback_open(const char *path, const struct lookback_open_options *options,
			      lookback_file **file);
/* Free its cursors first. */
void lookback_close(lookback_file *file);

/* A fact about the recording, such as "host" or "kernel"; NULL where it is absent. */
const char *lookback_property(const lookback_file *file, const char *name);
/* Turns an event's "time" into nanoseconds since 1970. False where the file has no wall clock. */
bool lookback_wall_time(const lookback_file *file, uint64_t time, uint64_t *wall);
/* True once a part has proved unreadable, and was left out. A warning says which. */
bool lookback_damaged(const lookback_file *file);
/* What a reader must know so far, losses above all. NULL past the last. */
const char *lookback_warning(const lookback_file *file, size_t index);

/* Each member reads as the lookback(1) flag of its name. NULL or 0 selects everything. */
struct lookback_filter {
	size_t size;
	const char *stream; /* one, or several: "cpu,wait" */
	const char *container;
	const char *comm;
	const char *since;
	const char *until;
	int64_t pid;
};

/* Makes a cursor that stands before the first selected event. `filter` may be NULL. */
lookback_error *lookback_select(lookback_file *file, const struct lookback_filter *filter,
				lookback_cursor **cursor);
void lookback_cursor_free(lookback_cursor *cursor);
/* Moves to the next event in order of time; false past the last. */
bool lookback_next(lookback_cursor *cursor);

/*
 * The current event's fields, named as `lookback events` prints them: "stream", "time",
 * "container", "other.comm". They give NULL or false for one that is absent, unknown, or of the
 * other type. Flags and addresses are numbers.
 */
const char *lookback_text(lookback_cursor *cursor, const char *field);
bool lookback_number(lookback_cursor *cursor, const char *field, uint64_t *number);

enum lookback_frame_flag {
	LOOKBACK_FRAME_UNNAMED = 1, /* `function` reads BINARY+0xOFFSET */
	LOOKBACK_FRAME_INLINED = 2, /* into the next frame */
	LOOKBACK_FRAME_KERNEL = 4,
};

/* Strings are empty where they are unknown. */
struct lookback_frame {
	size_t size;
	const char *function;
	const char *binary;
	const char *build_id; /* in hex */
	const char *source_file;
	uint64_t offset; /* in the binary's file; an address where there is no file */
	uint32_t line;
	uint32_t flags;
};

/* Equal for equal stacks of one open file, and 0 for an event without one. */
uint64_t lookback_stack_id(const lookback_cursor *cursor);
/* Fills in a frame of the current event, the innermost at depth 0. False past the outermost. */
bool lookback_stack_frame(lookback_cursor *cursor, size_t depth, struct lookback_frame *frame);
/* The same for the stack in a field: "stack", or a wait's "other.stack". */
bool lookback_field_frame(lookback_cursor *cursor, const char *field, size_t depth,
			  struct lookback_frame *frame);

#ifdef __cplusplus
}
#endif

#endif
