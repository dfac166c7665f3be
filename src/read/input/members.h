/*
 * The files behind an input. Snapshots in a row in one file count as several.
 *
 * A fleet's uploads are thousands of files, so they are opened one at a time, and descriptors do
 * not grow with their number. Only a few stay open, and what cannot be read twice cheaply: pipes
 * and perf.data. A first pass finds each file's recorder, and a second its containers, so that the
 * clock, names and labels are settled before any event is counted.
 */
#pragma once

#include "read/files/file_list.h"
#include "read/input/file.h"
#include "read/overlap/origin.h"

/* A part is a file that lacks some tasks' events. */
enum lb_standing {
	LB_WHOLE,
	LB_WHOLE_PART,
	LB_THINNED,
	LB_THINNED_PART,
};

struct lb_member {
	const char *path;
	const struct lb_listed_file *listed;
	bool damaged;
	bool unreadable; /* it was found in a directory, and a note says why it is left out */

	enum lb_listed_because because;
	struct lb_input_part part;
	struct lb_input_file file; /* while it is open */
	bool is_held;		   /* it stays so */
	size_t position;	   /* among the operands' files */
	size_t origin;
	bool may_repeat; /* others of its origin may hold the same events */
	bool has_sequel; /* a later one of its archive has what was ongoing at its end */
	bool of_tenant;
	uint64_t tenant;	   /* of such an extract: a hash of its outermost containers */
	bool has_whole_containers; /* though it is a thinned part */
	enum lb_standing standing;
	uint32_t streams;

	/* On its own clock. */
	struct lb_range covered;
	struct lb_range extent;
	struct lb_range to_come;    /* the extents of its origin's later members */
	struct lb_range speaks_for; /* its thinned time, or else all that it covers */
	lb_ceded_times ceded;
	bool has_wall;
	uint64_t to_wall; /* what to add, at the end of what it covers; it may wrap */
	uint64_t boot;	  /* a hash of its host and boot id; 0 where unknown */

	uint64_t shift;		 /* the same for the input's clock */
	struct lb_range hole;	 /* on that: the time before it that no file covers */
	const char *hole_reason; /* NULL without one */
};

/* Set the first two members and zero the rest. */
struct lb_members {
	struct lb_catalog *catalog;
	struct lb_notes *notes;

	struct lb_input_request request;
	struct lb_file_list files;
	/* At least one. By origin, and then from the one that reaches latest to the earliest. */
	LB_VECTOR(struct lb_member) all;
	LB_VECTOR(struct lb_origin) origins;
	struct lb_origin joined; /* of several origins: all their containers and time */
	size_t host_count;
	char *name;
	struct lb_meta meta;	      /* of them all, on the one clock */
	struct lb_input_file summary; /* likewise, with nothing open */
	bool on_wall_clock;	      /* since they are of several boots or hosts */
	uint64_t earliest;	      /* the start of any event */
	bool mixes_units;	      /* some files' CPU samples weigh cycles, and others' time */
	size_t unread;		      /* what was found in a directory, but could not be read */
	bool has_extracts;	      /* in place of its files */
	struct lb_notes member_notes;
};

/* It needs releasing even after a failure. */
struct lb_error *lb_members_open(struct lb_members *members,
				 const struct lb_input_request *request);
/* After each member's `part` has been replaced with its extract, and the catalog cleared. */
struct lb_error *lb_members_reopen(struct lb_members *members);
void lb_members_release(struct lb_members *members);

/* Opens its `file`, unless it turns out to be `unreadable`, which does not stop the work. */
struct lb_error *lb_member_enter(struct lb_members *members, struct lb_member *member);
/* Takes and returns the result of the work on it. */
struct lb_error *lb_member_leave(struct lb_members *members, struct lb_member *member,
				 struct lb_error *error);
const char *lb_member_name(const struct lb_members *members, const struct lb_member *member);

/* Whether they are all an archive's, or the history that goes on from one. */
static inline bool lb_members_are_archive(const struct lb_members *members)
{
	return members->files.reach.wall.until;
}

static inline bool lb_members_are_several(const struct lb_members *members)
{
	return members->all.count > 1;
}

/* The rest is in one_clock.c. */

/* Once the members have their origins: sets their shifts and holes. */
struct lb_error *lb_choose_clock(struct lb_members *members);
/* Adds an open member to the description of them all. */
struct lb_error *lb_describe_member(struct lb_members *members, const struct lb_member *member);
/* Fills an empty `meta` with an open member's, on the one clock. */
struct lb_error *lb_member_meta(const struct lb_member *member, struct lb_meta *meta);
/* Each leaves alone what an unset moment stands for. */
struct lb_error *lb_members_resolve(const struct lb_members *members, struct lb_moment moment,
				    uint64_t *time);
struct lb_error *lb_members_resolve_range(const struct lb_members *members, struct lb_moment since,
					  struct lb_moment until, struct lb_range *range);

static inline uint64_t lb_shift_time(uint64_t time, uint64_t shift)
{
	if ((int64_t)shift < 0)
		return time == UINT64_MAX ? time : lb_sub_or_zero(time, -shift);
	return time + LB_MIN(shift, UINT64_MAX - time);
}

static inline struct lb_range lb_shift_range(struct lb_range range, uint64_t shift)
{
	return (struct lb_range){lb_shift_time(range.since, shift),
				 lb_shift_time(range.until, shift)};
}
