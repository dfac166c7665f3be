/*
 * Real containers for the samples to belong to. Each is a process in a cgroup and a namespace of
 * its own, with a program's code mapped where the program had it. It only stirs once a second,
 * which is enough to have all its counters read.
 */
#pragma once

#include "tape.h"

struct tenant {
	pid_t pid;
	uint64_t cgroup_id;
	const struct program *program;
};

typedef LB_VECTOR(struct tenant) tenant_list;

/* They end with the caller. Their cgroups, below `directory`, are the caller's to remove. */
struct lb_error *start_tenants(const struct tape *tape, const char *directory, size_t count,
			       tenant_list *tenants);
