/*
 * Any number of recordings, read as one. Snapshots in a row in one file count as several files.
 *
 * A fleet's uploads are thousands of files, so they are opened one at a time, and descriptors and
 * memory do not grow with their number. Only what cannot be read twice cheaply stays open: pipes,
 * perf.data, and a file that is alone. A first pass finds each file's recorder and containers, so
 * that names and labels are settled before any event is counted.
 *
 * The trap is that one recorder's snapshots overlap, and a sum would count that time twice. So a
 * walk takes the files recorder by recorder, and hands over once what several of them hold.
 */
#pragma once

#include "read/file_list.h"
#include "read/input/input.h"

struct lb_member {
	const char *path;
	bool damaged;
	bool unreadable; /* it was found in a directory, and a note says why it is left out */

	/* Private. */
	enum lb_listed_because because;
	struct lb_input_part part;
	struct lb_input *held;
	size_t position; /* among the operands' files */
	size_t origin;
	bool shares_recorder; /* its origin has other members */
	bool of_tenant;
	struct lb_range extent;
	struct lb_range to_come; /* the extents of its origin's later members */
	struct lb_range wall;	 /* what it covers; LB_NO_TIME without a wall clock */
};

/* Set the first two members and zero the rest. */
struct lb_collection {
	struct lb_catalog *catalog;
	struct lb_notes *notes;
	bool shows_no_offsets; /* so perf.data may leave them out, unless debug files need them */

	LB_VECTOR(struct lb_member) members; /* at least one */
	LB_VECTOR(struct lb_origin) origins;
	const struct lb_filter *filter;
	size_t host_count;
	uint64_t earliest; /* by the wall clock, the start of any event; 0 where unknown */
	bool mixes_units;  /* some files' CPU samples weigh cycles, and others' time */
	size_t unread;	   /* what was found in a directory, but could not be read */
	uint64_t repeats;  /* the events that the last walk met again, and held back */

	/* Private. */
	lb_file_list files;
	LB_VECTOR(int) kept_fds;      /* of the members' parts */
	struct lb_filter wall_filter; /* a shallow copy, with times that fit every host */
	struct lb_meta meta;
	struct lb_range asked;
	struct lb_notes member_notes;
	struct lb_enricher *enricher;
	bool has_extracts; /* in place of its files */
};

/* Takes files and directories, and borrows `filter`. It needs releasing even after a failure. */
struct lb_error *lb_collection_open(struct lb_collection *collection, char *const *operands,
				    size_t count, const struct lb_filter *filter);
/* What messages call one that is never saved. Its source's name may hold a neighbour's. */
#define LB_UNSAVED_EXTRACT "the extract"

typedef struct lb_error *lb_extractor(struct lb_input *input, int fd, uint64_t *bytes);

/*
 * Replaces each file with its extract for the filter's containers, and applies the borrowed `next`
 * to those. The catalog and the notes start anew, so nothing is left that could name a neighbour.
 */
struct lb_error *lb_collection_keep_extracts(struct lb_collection *collection,
					     lb_extractor *extract, const struct lb_filter *next);
void lb_collection_release(struct lb_collection *collection);

/* The only file, or NULL where there are several. */
static inline struct lb_input *lb_collection_sole(const struct lb_collection *collection)
{
	return collection->members.count == 1 ? collection->members.items[0].held : NULL;
}

/*
 * The only file's description, or one of them all whose clock is the wall clock. The times of the
 * next two functions are on that description's clock.
 */
const struct lb_meta *lb_collection_meta(const struct lb_collection *collection);
/* From the first selected moment that any file covers to the last. */
struct lb_range lb_collection_range(const struct lb_collection *collection);
/* A time of `input`. 0 where that is one of several, and has no wall clock. */
uint64_t lb_collection_time(const struct lb_collection *collection, const struct lb_input *input,
			    uint64_t time);

/* For lb_collection_open(), with several members: sets `meta`, `asked` and `wall_filter`. */
struct lb_error *lb_collection_set_clock(struct lb_collection *collection);

struct lb_visitor {
	/* The input has the filter applied, and is gone afterwards. Its origin is not. */
	struct lb_error *(*visit)(void *context, struct lb_input *input);
	void *context;
	/* It needs no task's id after a file, or after `leave`, so threads need not pile up. */
	bool forgets_tasks;
	/* Optional. Called after each origin's last file. */
	struct lb_error *(*leave)(void *context, const struct lb_origin *origin);
	bool takes_repeats; /* it wants each file whole */
};

/*
 * Visits each origin's files from the one that reaches latest to the earliest, so that a wait
 * comes in its most complete version, and a source before its extracts. May be repeated.
 */
struct lb_error *lb_collection_walk(struct lb_collection *collection, struct lb_visitor visitor);
