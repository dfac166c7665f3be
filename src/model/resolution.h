/*
 * Which of a recording's time has been thinned, and how far. It is a property, so that every
 * release reads the file without a complaint. A thinned recording also says that its sampling rate
 * varied (model/frequency.h), which is what makes readers go by weights.
 */
#pragma once

#include "model/meta.h"

#define LB_THINNED_PROPERTY "thinned"
/* For a later thinning, and for explain: the stretches that were kept whole. It names tenants, and
 * is long. */
#define LB_WHOLE_PROPERTY "thinned_whole"
/* The times of the triggers that fired in a snapshot, with spaces between. */
#define LB_TRIGGERS_PROPERTY "triggers"
/* Present in a thinned recording's extract that has only some of its tasks. */
#define LB_PARTIAL_PROPERTY "thinned_part"
#define LB_WHOLE_CONTAINERS "whole containers" /* its value, where they lack no task */

/* These are not for people to read, nor to be copied from one description to another's time. */
static inline bool lb_is_thinning_property(const char *key)
{
	return strncmp(key, LB_THINNED_PROPERTY, strlen(LB_THINNED_PROPERTY)) == 0;
}

/* The figures are those of the tenant that lost most. */
struct lb_resolution {
	struct lb_range range;
	uint64_t one_in; /* of the CPU samples, one in so many is left; at least 1 */
	uint64_t step;	 /* between a counter's readings, or censuses; 0 where all are left */
};

/* Takes the next thinned time from the front of the property's value, which may be NULL. */
bool lb_resolution_take(const char **text, struct lb_resolution *resolution);
/* Sums up the thinned time that meets `range`. False where there is none. */
bool lb_resolution_within(const struct lb_meta *meta, struct lb_range range,
			  struct lb_resolution *resolution);
/* Spans both, and is as coarse as either. A `one_in` of 0 stands for nothing. */
struct lb_resolution lb_resolution_coarser(struct lb_resolution a, struct lb_resolution b);
/* Says that this time is thinned as well. Set the "frequency" property first. */
struct lb_error *lb_resolution_add(struct lb_meta *meta, struct lb_resolution resolution);
/* The same for all that is thinned in `from`, whose times plus `shift` are those of `meta`. */
struct lb_error *lb_resolution_join(struct lb_meta *meta, const struct lb_meta *from,
				    uint64_t shift);

struct lb_whole_stretch {
	uint64_t tenant; /* see lb_stored_tenant() */
	struct lb_range range;
	uint64_t score;
};

/* What stands for a container's tenant in that property. 0 is the host. */
uint64_t lb_stored_tenant(const struct lb_catalog *catalog, lb_id container);
/* Like lb_resolution_take(), for the value of LB_WHOLE_PROPERTY. */
bool lb_whole_stretch_take(const char **text, struct lb_whole_stretch *stretch);

struct lb_resolution_text {
	char text[128];
};

/* "as few as 1 in 20 CPU samples, and readings up to 15 s apart" */
struct lb_resolution_text lb_describe_resolution(struct lb_resolution resolution);
