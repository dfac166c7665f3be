/*
 * The moments of an archive that its files themselves point out: where a trigger fired, and where
 * thinning found a change so sharp that it kept every event. They cost no pass over the events, and
 * show seconds of trouble that a survey of a whole day averages away.
 */
#pragma once

#include "read/input/input.h"

#define LB_MOST_LEADS 6

/* All zeroes is empty. They lie apart, the strongest first. */
struct lb_leads {
	struct lb_lead {
		struct lb_range range;
		uint64_t score;
	} all[LB_MOST_LEADS];
	size_t count;
};

/* Where the filter names containers, the changes are only their tenants'. */
struct lb_error *lb_find_leads(struct lb_input *input, struct lb_leads *leads);
/* In a visit to one file. */
struct lb_error *lb_add_leads_of_file(struct lb_input *input, struct lb_leads *leads);
