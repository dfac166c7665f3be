/*
 * What works on this host for this user.
 *
 * A kernel's version and configuration do not tell: capabilities, seccomp, lockdown and a
 * hypervisor each take features away, and a sandbox may accept an event that never fires. So each
 * check does what the recorder would do, on nothing but this process, and changes no setting. Only
 * the check of runtimes looks into others, and only reads.
 */
#pragma once

#include "base/collections/vector.h"
#include "doctor/check.h"

typedef LB_VECTOR(struct lb_check_result) lb_check_results;

/* Appends one result for each feature. The first is of sampling, which all else needs. For
 * `family`, see struct lb_host_facts. */
struct lb_error *lb_run_checks(pid_t family, lb_check_results *results);
