/*
 * A recording opened for reading: any number of files as one, on one clock. Every reading command
 * goes through here. What several files hold is handed over once, and the time between them is a
 * gap.
 *
 * A recording can be larger than memory, so nothing is loaded: a command scans the streams that it
 * needs, as often as it likes, and gets the selected events in no promised order. The filter judges
 * each task once, which leaves one lookup for an event.
 *
 * The trap is that a container's name can arrive after its first events, so the file has several
 * rows for it. In the events that an input hands over, one lifetime of a container is always one
 * container id, under its latest name.
 */
#pragma once

#include "base/collections/buffer.h"
#include "read/filter.h"
#include "read/input/catalog_mark.h"
#include "read/input/members.h"
#include "read/spans.h"
#include "read/timeline.h"

struct lb_input;

/*
 * Opens files by their content; they may be pipes. The input borrows `catalog` and `notes`, which
 * several may share.
 */
struct lb_error *lb_input_open(const struct lb_input_request *request, struct lb_catalog *catalog,
			       struct lb_notes *notes, struct lb_input **input);
void lb_input_free(struct lb_input *input);
LB_DEFINE_OWNER(lb_input)

const char *lb_input_name(const struct lb_input *input); /* for messages */
/* Appends the words that make another command read the same, each after a space. */
void lb_input_put_operands(const struct lb_input *input, struct lb_buffer *out);
const struct lb_members *lb_input_members(const struct lb_input *input);
/* For `what`, a command: refuses the files of several hosts, and says how to choose one. */
struct lb_error *lb_input_require_one_host(const struct lb_input *input, const char *what);
struct lb_catalog *lb_input_catalog(const struct lb_input *input);
struct lb_notes *lb_input_notes(const struct lb_input *input);
const struct lb_meta *lb_input_meta(const struct lb_input *input);
struct lb_container_list *lb_input_containers(struct lb_input *input);
const struct lb_origin *lb_input_origin(const struct lb_input *input);
/* True once any part has proved unreadable. A note says what is missing. */
bool lb_input_damaged(const struct lb_input *input);
const struct lb_input_file *lb_input_file(const struct lb_input *input);

/* The events that the last scan or walk met again, and held back. */
uint64_t lb_input_repeats(const struct lb_input *input);

/* By the wall clock, what there is to read, open or not. LB_NO_TIME without that clock. */
struct lb_range lb_input_reach(const struct lb_input *input);
/* As lb_moment_resolve(), but by that reach. */
struct lb_error *lb_input_resolve(const struct lb_input *input, const struct lb_moment *moment,
				  uint64_t *time);
/* Among several hosts, a walk's time as the visited file has it. Otherwise the same time. */
uint64_t lb_input_time_on_host(const struct lb_input *input, uint64_t time);
/* For the rest of its life it covers no more than `window`, whatever is selected. */
void lb_input_confine(struct lb_input *input, struct lb_range window);

/* Applies a borrowed filter, in place of any earlier one. Its streams are the caller's to pass. */
struct lb_error *lb_input_select(struct lb_input *input, const struct lb_filter *filter);
const struct lb_filter *lb_input_filter(const struct lb_input *input);
/* The time that the filter asks for, within its confines: LB_ALL_TIME where neither says. */
struct lb_range lb_input_asked_range(const struct lb_input *input);
/* The selected part of what the recording covers; of no length where they do not meet. */
struct lb_range lb_input_range(const struct lb_input *input);
struct lb_range lb_selected_part(struct lb_range covered, struct lb_range asked);
/* What it covers, and any time beyond that which its events reach. */
struct lb_range lb_input_extent(const struct lb_input *input);
/* How much of `range` is selected, and covered by the recording or another file of its origin. */
uint64_t lb_input_time_within(const struct lb_input *input, struct lb_range range);

/*
 * Hands over the selected events of `streams`. What has a duration is selected if it overlaps the
 * selected time, and a gap if it may have hidden a selected task's events. Of a process's
 * censuses it gives the last: see censuses.h.
 */
struct lb_error *lb_input_scan(struct lb_input *input, uint32_t streams, struct lb_sink *sink);
/* The same, but only within `range` as well. */
struct lb_error *lb_input_scan_range(struct lb_input *input, uint32_t streams,
				     struct lb_range range, struct lb_sink *sink);
/* As lb_input_scan(), but with every census of the selected time, and not just the last. */
struct lb_error *lb_input_scan_to_copy(struct lb_input *input, uint32_t streams,
				       struct lb_sink *sink);
/* As lb_input_scan() too, but in order of time, in bounded memory. An event's ids are good only
 * while it is taken. */
struct lb_error *lb_input_scan_in_order(struct lb_input *input, uint32_t streams,
					struct lb_sink *sink);
/* Adds what lb_input_scan() gives to a timeline, and sorts that. */
struct lb_error *lb_input_load(struct lb_input *input, uint32_t streams,
			       struct lb_timeline *timeline);
/* Ignores the filter. */
struct lb_error *lb_input_scan_all(struct lb_input *input, uint32_t streams, struct lb_range range,
				   struct lb_sink *sink);
/* Lets the next scan alone leave out the stacks of `streams`, which are most of its work. */
void lb_input_skip_stacks(struct lb_input *input, uint32_t streams);
/* Lets the next scan alone give each stack as one frame: an unnamed one, if it has any. */
void lb_input_reduce_stacks(struct lb_input *input);
/*
 * In a visit to one file, for work that wants few of the stacks: lets the next scan alone give any
 * as an LB_DEFERRED_STACK. Until the visit ends, the second puts the stack in its place in one
 * column, or none if damage has cost it. It leaves other stacks alone.
 */
void lb_input_defer_stacks(struct lb_input *input);
struct lb_error *lb_input_settle_stack(struct lb_input *input, struct lb_event *event,
				       enum lb_column column);
/* For the rest of its life: see lb_snapshot_cut_stacks(). A note says so where it cuts any. */
void lb_input_cut_stacks(struct lb_input *input);

/* Lets the next scan alone take the rows that it has added out of the catalog, if they are many. */
void lb_input_allow_forgetting(struct lb_input *input, struct lb_forgetting forgetting);
/* While this is on, stacks are whole even if the filter folds them. */
void lb_input_keep_stacks_whole(struct lb_input *input, bool whole);
/* Fills an empty `spans` with all those of the selected time, sorted. */
struct lb_error *lb_input_load_spans(struct lb_input *input, struct lb_spans *spans);

struct lb_visitor {
	/* The input is narrowed to one file: its name, description, origin and scans are that
	 * one's. */
	struct lb_error *(*visit)(void *context, struct lb_input *input);
	void *context;
	/* It needs no task's id after a visit, or after `leave`, so threads need not pile up. */
	bool forgets_tasks;
	/* Optional. Called after each origin's last file. */
	struct lb_error *(*leave)(void *context, const struct lb_origin *origin);
	bool takes_repeats; /* it wants each file whole */
	bool by_recorder;   /* a visit scans all the files of an origin, and has the description of
			       all */
};

/*
 * For work that must know whose an event is, or that holds what it scans. Like a scan, it takes
 * each origin's files from the one that reaches latest to the earliest, so that a wait comes in its
 * most complete version, and a source before its extracts.
 */
struct lb_error *lb_input_walk(struct lb_input *input, struct lb_visitor visitor);

/*
 * For work that takes each file by itself, in an order of its own. The first makes every file give
 * what was ongoing at its end, though a later one has that too. A visit holds back no repeats.
 */
void lb_input_keep_ongoing(struct lb_input *input);
struct lb_error *lb_input_visit(struct lb_input *input, const struct lb_member *member,
				struct lb_error *(*visit)(void *context, struct lb_input *input),
				void *context);
/* In a visit: about how many events the file has in `range`; 0 for perf.data. */
uint64_t lb_input_count_events(const struct lb_input *input, struct lb_range range);
/* Between visits: takes the catalog back to `mark`, if that is safe and frees enough. */
struct lb_error *lb_input_forget_since(struct lb_input *input, const struct lb_catalog_mark *mark);

struct lb_shared_work {
	/* Worker 0 gets the input itself, and the others a copy with a catalog of its own. */
	struct lb_error *(*visit)(void *context, size_t worker, struct lb_input *input);
	/* Afterwards, in the caller's thread, for each other one. Its catalog is gone after that.
	 */
	struct lb_error *(*gather)(void *context, size_t worker, struct lb_input *input);
	void *context;
};

/*
 * In a visit by recorder: visits its files on all CPUs, in any order. Where they are few or cannot
 * be shared, worker 0 has one visit for them all.
 */
struct lb_error *lb_input_share(struct lb_input *input, struct lb_shared_work work);

typedef struct lb_error *lb_extractor(struct lb_input *input, int fd, uint64_t *bytes);

/*
 * Replaces each file with its extract, and selects everything. The catalog and the notes start
 * anew, so nothing is left that could name a neighbour.
 */
struct lb_error *lb_input_keep_extracts(struct lb_input *input, lb_extractor *extract);
