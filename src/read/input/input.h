/*
 * A recording opened for reading. Every reading command goes through here.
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

#include "read/filter.h"
#include "read/input/file.h"
#include "read/overlap/origin.h"
#include "read/spans.h"
#include "read/timeline.h"

struct lb_input;

/*
 * Opens a file by its content. It may be a pipe, and "-" is standard input. The input borrows
 * `path`, `catalog` and `notes`; several inputs may share the last two. `symfs`, where
 * the binaries of a perf.data file are, may be NULL. Several snapshots in a row are refused.
 */
struct lb_error *lb_input_open(const char *path, const char *symfs, struct lb_catalog *catalog,
			       struct lb_notes *notes, struct lb_input **input);
void lb_input_free(struct lb_input *input);
LB_DEFINE_OWNER(lb_input)

const char *lb_input_name(const struct lb_input *input); /* for messages */
struct lb_catalog *lb_input_catalog(const struct lb_input *input);
struct lb_notes *lb_input_notes(const struct lb_input *input);
const struct lb_meta *lb_input_meta(const struct lb_input *input);
struct lb_container_list *lb_input_containers(struct lb_input *input);
const struct lb_origin *lb_input_origin(const struct lb_input *input);
/* True once any part has proved unreadable. A note says what is missing. */
bool lb_input_damaged(const struct lb_input *input);
const struct lb_input_file *lb_input_file(const struct lb_input *input);

/* Applies a borrowed filter, in place of any earlier one. Its streams are the caller's to pass. */
struct lb_error *lb_input_select(struct lb_input *input, const struct lb_filter *filter);
const struct lb_filter *lb_input_filter(const struct lb_input *input);
/* The time that the filter asks for: LB_ALL_TIME where it does not say. */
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
 * selected time, and a gap if it may have hidden a selected task's events.
 */
struct lb_error *lb_input_scan(struct lb_input *input, uint32_t streams, struct lb_sink *sink);
/* The same, but only within `range` as well. */
struct lb_error *lb_input_scan_range(struct lb_input *input, uint32_t streams,
				     struct lb_range range, struct lb_sink *sink);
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
/* For the rest of its life: see lb_snapshot_cut_stacks(). A note says so where it cuts any. */
void lb_input_cut_stacks(struct lb_input *input);

struct lb_forgetting {
	enum lb_table table; /* LB_TABLE_STACK, or LB_TABLE_COUNT for all but the containers */
	/* Optional. The last moment at which the ids of the scan so far are good. */
	struct lb_error *(*before)(void *context);
	void *context;
};

/* Lets the next scan alone take the rows that it has added out of the catalog, if they are many. */
void lb_input_allow_forgetting(struct lb_input *input, struct lb_forgetting forgetting);
/* While this is on, stacks are whole even if the filter folds them. */
void lb_input_keep_stacks_whole(struct lb_input *input, bool whole);
/* Fills an empty `spans` with all those of the selected time, sorted. */
struct lb_error *lb_input_load_spans(struct lb_input *input, struct lb_spans *spans);

/* For collection.h, which gives the files of one recorder one origin. */

struct lb_enricher;
struct lb_overlap;

/* As lb_input_open(), but it cannot be selected from or scanned until it has joined an origin. */
struct lb_error *lb_input_open_member(const char *path, struct lb_input_part *part,
				      struct lb_perf_options options, struct lb_catalog *catalog,
				      struct lb_notes *notes, struct lb_input **input);
/* Adds its containers and time to an unfinished origin. A tenant's extract is `renumbered`. */
struct lb_error *lb_input_list_containers(struct lb_input *input, struct lb_origin *origin,
					  bool renumbered);
/* Borrows all three; the last two may be NULL. Selected events must be new to `overlap`. */
void lb_input_join(struct lb_input *input, struct lb_origin *origin, struct lb_overlap *overlap,
		   struct lb_enricher *enricher);
