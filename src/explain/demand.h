/* Whether a container used more CPU time because more was asked of it, and by whom. */
#pragma once

#include "explain/detector.h"

/* Adds that to the suspect for its CPU time, and moves the blame if the asker is known. */
struct lb_error *lb_look_for_demand(const struct lb_diagnosis *diagnosis,
				    const struct lb_blame *blame, struct lb_suspect *suspect);
