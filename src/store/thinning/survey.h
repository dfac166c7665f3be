/*
 * The first pass over the inputs, which learns what is usual for each tenant. Afterwards it can say
 * of any event whether that is ordinary or rare.
 */
#pragma once

#include "base/shares.h"
#include "store/thinning/changes.h"
#include "store/thinning/inputs.h"

/*
 * A class is some of a tenant's events that are thinned alike. The ordinary events of each stream
 * are one, under the stream's number, and these follow.
 */
enum lb_event_class {
	LB_CLASS_AT_EDGE = LB_STREAM_COUNT, /* it goes on from an earlier file, or into a later */
	LB_CLASS_UNUSUAL,
	LB_CLASS_IN_STRETCH, /* around a trigger or a sharp change */
	LB_CLASS_FAILED, /* an exit with a status or by a signal, of which there are few alike */
	LB_CLASS_VITAL,	 /* deaths, triggers, and the streams that go last */
	LB_CLASS_COUNT
};

/* Depth n is thinning to one in 2^n. */
#define LB_DEPTHS 24

/* Events that are comparable: of one container, stream, name and kind, and a wait's stack. */
struct lb_site {
	uint64_t key;
	uint64_t events;
	double weight, operations, latency;
	uint64_t least_weight;
	uint64_t earliest, latest; /* of their ends */
	uint64_t occasions;	   /* roughly, the seconds in which it had events */
	uint64_t usual_length;	   /* at most; known after the survey */
	uint32_t lengths[64];	   /* by their highest bit */
};

struct lb_thin_tenant {
	uint64_t key; /* the same in every run */
	uint64_t events[LB_STREAM_COUNT];
	struct lb_changes changes;
	struct lb_site *plain_sites[LB_STREAM_COUNT]; /* for events that have no finer one */
	float (*slots)[LB_SIGNALS];		      /* of the window being surveyed */

	/* For plan.c. */
	double bytes[LB_CLASS_COUNT][LB_DEPTHS + 1];
	double one_in[LB_CLASS_COUNT];
};

/* Set `inputs`, and zero the rest. */
struct lb_survey {
	struct lb_thin_inputs *inputs;
	LB_VECTOR(struct lb_thin_tenant *) tenants;
	struct lb_range covered;
	double event_size[LB_STREAM_COUNT]; /* as the inputs store one, without its rows */
	double row_size;		    /* their rows, for each event with a stack */

	/* Private. */
	struct lb_sink sink;
	struct lb_map tenant_of_key; /* an index, plus one */
	struct lb_map sites;
	uint32_t *votes; /* by a stratum's hash: some more of its bits, and a count */
	struct lb_shares site_shares;
	struct lb_site_recipe {
		enum lb_column columns[LB_COLUMN_COUNT];
		size_t count;
		enum lb_column length; /* what makes an event unusual, if anything */
	} recipes[LB_STREAM_COUNT];
	struct lb_range window, ends; /* `ends` also has what lies outside its snapshot's time */
	uint64_t slot_length;
	size_t slot_count; /* 0 where changes are not sought */
};

/* `joined` describes all the inputs. */
struct lb_error *lb_survey_run(struct lb_survey *survey, const struct lb_meta *joined);
/* Stores the tenants' stretches in `meta`, for a later thinning. */
struct lb_error *lb_survey_describe(const struct lb_survey *survey, struct lb_meta *meta);
void lb_survey_release(struct lb_survey *survey);

struct lb_verdict {
	struct lb_thin_tenant *tenant;
	const struct lb_site *site;
	unsigned kind; /* its class */
};

struct lb_error *lb_survey_judge(struct lb_survey *survey, const struct lb_event *event,
				 struct lb_verdict *verdict);

/*
 * The stratum in which an event is drawn: its container, site and innermost function. Functions
 * with fewer than `least` samples share one, so that their total is as exact as any other's.
 */
uint64_t lb_survey_stratum(struct lb_survey *survey, const struct lb_site *site,
			   const struct lb_event *event, double least);

/* What an event adds to its site's sum. Those without a weight count as one. */
static inline uint64_t lb_thin_weight(const struct lb_event *event)
{
	if (event->at[LB_COL_WEIGHT])
		return event->at[LB_COL_WEIGHT];
	return event->at[LB_COL_DURATION] && lb_stream_has(event->stream, LB_COL_WEIGHT)
		       ? event->at[LB_COL_DURATION]
		       : 1;
}

/* How many of its site's usual events it is worth, by whichever sum it adds most to. */
static inline double lb_thin_worth(const struct lb_site *site, const struct lb_event *event)
{
	double part = lb_thin_weight(event) / site->weight;

	if (site->operations > 0)
		part = LB_MAX(part, event->at[LB_COL_OPERATIONS] / site->operations);
	if (site->latency > 0)
		part = LB_MAX(part, event->at[LB_COL_LATENCY] / site->latency);
	return part * site->events;
}
