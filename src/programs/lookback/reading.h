/* What the commands that read recordings share: opening them, and warning on standard error. */
#pragma once

#include "base/io/atomic_file.h"
#include "read/collection.h"

/* The option group of a command whose arguments have a struct lb_filter at `offset`. */
#define LB_FILTER_GROUP(offset)                                                                    \
	{                                                                                          \
		"Filters", lb_filter_options, offset, lb_release_filter_group                      \
	}
void lb_release_filter_group(void *filter);

/* The option of a command whose arguments have a bool `unredacted`. */
/* clang-format off */
#define LB_UNREDACTED_OPTION(type) \
	{"unredacted", 0, NULL, lb_option_switch, offsetof(type, unredacted), \
	 "with --container, still name its neighbours and the host: for operators only"}
/* The same for a bool `runtime_frames`. Unless that is set, the command has its filter fold. */
#define LB_RUNTIME_FRAMES_OPTION(type) \
	{"runtime-frames", 0, NULL, lb_option_switch, offsetof(type, runtime_frames), \
	 "also show an interpreter's own C frames"}
/* clang-format on */

/* For --by, into a struct lb_buffer. Repeating it adds keys. */
lb_option_parser lb_option_keys;

/* Refuses to write to `output` where that is the file `input`, which may be "-". */
struct lb_error *lb_refuse_to_overwrite(const char *input, const char *output);

/* Declare it as `LB_CLEANUP(lb_reading_release) struct lb_reading reading = {0}`. */
struct lb_reading {
	bool shows_no_offsets; /* set it first, and perf.data is read faster */
	bool keeps_nothing;    /* likewise, and memory that it frees goes back to the system */
	struct lb_catalog catalog;
	struct lb_notes notes;
	LB_VECTOR(struct lb_input *) inputs; /* lb_reading_open() fills these, */
	struct lb_collection files;	     /* and lb_reading_collect() this */
	struct lb_filter tenant,
		rest; /* shallow halves of a filter, for before and after extraction */
};

/* Opens `count` files into one catalog, and applies `filter` to each unless that is NULL. */
struct lb_error *lb_reading_open(struct lb_reading *reading, char *const *paths, size_t count,
				 const struct lb_filter *filter);
/* The same for commands that read any number of files and directories as one. */
struct lb_error *lb_reading_collect(struct lb_reading *reading, char *const *paths, size_t count,
				    const struct lb_filter *filter);
/* Whether the filter names containers, and not the host, which is no tenant. */
bool lb_is_for_tenant(const struct lb_filter *filter);
/* As lb_reading_collect(), but what is read is an extract of each file for such a filter. */
struct lb_error *lb_reading_collect_extracts(struct lb_reading *reading, char *const *paths,
					     size_t count, const struct lb_filter *filter);
/*
 * Call after the result is out. Warns of the gaps in `streams`, says why the result is empty
 * unless something `matched`, and sets the exit status to 1 if a file was damaged.
 */
struct lb_error *lb_reading_finish(struct lb_reading *reading, uint32_t streams, bool matched,
				   int *exit_status);
/* Puts an output file in place, unless memory or descriptors ran short while it was made. */
struct lb_error *lb_reading_commit(struct lb_atomic_file *file);
void lb_reading_release(struct lb_reading *reading);
