/* What the commands that read recordings share: opening them, and warning on standard error. */
#pragma once

#include "base/io/atomic_file.h"
#include "programs/lookback/command.h"
#include "read/window.h"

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

/* What the help of each command that reads says about its operands. */
#define LB_OPERANDS_HELP                                                                           \
	"A FILE may be a directory, which stands for all the snapshots below it. With no\n"        \
	"FILE it reads this host's own record in --dir, up to this instant."

/* For --by, into a struct lb_buffer. Repeating it adds keys. */
lb_option_parser lb_option_keys;

/* Refuses to write to `output` where that is the file `input`, which may be "-". */
struct lb_error *lb_refuse_to_overwrite(const char *input, const char *output);

/* Declare it as `LB_CLEANUP(lb_reading_release) struct lb_reading reading = {0}`. */
struct lb_reading {
	/* Set it first, and stacks are read faster. Not for redaction, which goes by offsets. */
	bool shows_no_offsets;
	bool keeps_nothing; /* likewise, and memory that it frees goes back to the system */
	struct lb_catalog catalog;
	struct lb_notes notes;
	struct lb_input *input;
	struct lb_input *second; /* for diff */
	struct lb_filter tenant,
		rest; /* shallow halves of a filter, for before and after extraction */
};

/* The files, or with none this host's own record, as far as the filter's times need them. */
struct lb_input_request lb_reading_request(char *const *paths, size_t count,
					   const struct lb_filter *filter);
/* Opens `input`, or `second` the second time, and applies `filter`. */
struct lb_error *lb_reading_open_request(struct lb_reading *reading,
					 struct lb_input_request request,
					 const struct lb_filter *filter);
/* Both of those. */
struct lb_error *lb_reading_open(struct lb_reading *reading, char *const *paths, size_t count,
				 const struct lb_filter *filter);
/* The same for the command `what`, which takes one host's minutes around `at`. */
struct lb_error *lb_reading_open_window(struct lb_reading *reading, struct lb_operands operands,
					const struct lb_filter *filter, const char *what,
					const struct lb_moment *at, struct lb_window *window);
/* Whether the filter names containers, and not the host, which is no tenant. */
bool lb_is_for_tenant(const struct lb_filter *filter);
/* From here on, what is read is an extract of each file for the input's filter, which is such. */
struct lb_error *lb_reading_keep_extracts(struct lb_reading *reading);
/* Refuses to write to `output` where that is one of the input's files. */
struct lb_error *lb_reading_check_output(const struct lb_reading *reading, const char *output);
/*
 * Call after the result is out. Warns of the gaps in `streams`, says why the result is empty
 * unless something `matched`, and sets the exit status to 1 if a file was damaged.
 */
struct lb_error *lb_reading_finish(struct lb_reading *reading, uint32_t streams, bool matched,
				   int *exit_status);
/* Puts an output file in place, unless memory or descriptors ran short while it was made. */
struct lb_error *lb_reading_commit(struct lb_atomic_file *file);
void lb_reading_release(struct lb_reading *reading);
