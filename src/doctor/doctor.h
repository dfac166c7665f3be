/*
 * What works on this host for this user. Each check does what the recorder would do, on nothing
 * but this process, and changes no setting.
 */
#pragma once

#include "base/collections/vector.h"
#include "base/error.h"

enum lb_verdict {
	LB_WORKS,
	LB_LIMITED,
	LB_OFF,
};

struct lb_diagnosis {
	const char *feature; /* "waits"; a constant, which scripts depend on */
	enum lb_verdict verdict;
	char detail[256]; /* what there is, or what is missing and why */
	char fix[256];	  /* "" where there is nothing to do */
};

typedef LB_VECTOR(struct lb_diagnosis) lb_diagnoses;

/* Appends one diagnosis for each feature. The first is of sampling, which all else needs. */
struct lb_error *lb_check_up(lb_diagnoses *diagnoses);
