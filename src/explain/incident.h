/* A cause, with all the suspects that follow from it. */
#pragma once

#include "explain/detector.h"

struct lb_incident {
	struct lb_suspect *cause;
	struct lb_range range; /* of all its members */
	double harm, cost, score;
	size_t repeats;
	bool routine;
};

/* Whether `suspect` is `cause`, or follows from it. */
static inline bool lb_follows_from(const struct lb_suspect *suspect, const struct lb_suspect *cause)
{
	while (suspect && suspect != cause)
		suspect = suspect->cause;
	return suspect;
}

/* Appends its finding. */
struct lb_error *lb_tell_incident(const struct lb_diagnosis *diagnosis,
				  const struct lb_incident *incident,
				  struct lb_explanation *explanation);
