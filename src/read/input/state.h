/* What the files that make up input.h share. */
#pragma once

#include "read/filter.h"
#include "read/folding.h"
#include "read/input/catalog_mark.h"
#include "read/input/members.h"
#include "read/overlap/overlap.h"
#include "read/spans.h"

/* An archive's file holds long events that began before its time. */
enum lb_starts {
	LB_ANY_START,
	LB_EARLY_STARTS,
	LB_TIMELY_STARTS,
};

/* Those that pass --span, and those that pass --trace. An event must lie in one of each. */
struct lb_selected_spans {
	struct lb_spans named;
	struct lb_spans traced;
};

struct lb_input {
	struct lb_catalog *catalog;
	struct lb_notes *notes;
	struct lb_members members;
	struct lb_range window; /* nothing outside it is read */
	uint64_t repeats;

	/* What a walk has narrowed it to, where these are not NULL. */
	struct lb_origin *origin;
	struct lb_member *member;
	struct lb_meta member_meta;
	struct lb_overlap *overlap; /* with `member`, if its repeats are held back */

	const struct lb_filter *filter;
	struct lb_enricher *enricher; /* NULL without debug files */
	struct lb_folder folder;
	bool keeps_stacks_whole;
	bool cuts_stacks;
	enum lb_starts starts;
	struct lb_range range;
	uint32_t stackless;			   /* in the next scan */
	bool reduces_stacks, defers_stacks;	   /* likewise */
	struct lb_forgetting forgetting;	   /* likewise; not at all while its table is 0 */
	struct lb_map containers;		   /* the selected ones */
	LB_VECTOR(struct lb_selected_spans) spans; /* likewise, by origin */
	const struct lb_origin *judged_in;
	LB_VECTOR(struct lb_judged_task) tasks;
};

void lb_input_release_spans(struct lb_input *input);

/* A pass over the members of the input, or of the origin that it is narrowed to. */
struct lb_pass {
	/* The member is open, and the input narrowed to its origin. `overlap` may be NULL. */
	struct lb_error *(*take)(void *context, struct lb_member *member,
				 struct lb_overlap *overlap);
	void *context;
	struct lb_range range; /* members that have nothing in it are left out */
};

struct lb_error *lb_input_pass(struct lb_input *input, struct lb_pass pass);
struct lb_visitor;

/* Some members of the origin that the input is narrowed to, among which repeats are held back. */
struct lb_error *lb_input_visit_members(struct lb_input *input, struct lb_member *first,
					const struct lb_member *end, struct lb_visitor visitor);
/* The part of `range` in which to scan the member, on the input's clock. It may be empty. */
struct lb_range lb_range_in_member(const struct lb_input *input, const struct lb_member *member,
				   struct lb_range range);
/* Before the catalog loses rows. */
void lb_input_forget_ids(struct lb_input *input);

/* On the member's own clock. */
static inline uint64_t lb_timely_from(const struct lb_member *member)
{
	return member->listed->in_archive
		       ? lb_sub_or_zero(member->covered.since, LB_ARCHIVE_LATENESS)
		       : 0;
}
