/*
 * The maps by which all BPF programs tell who is in the scope (scope.bpf.h), so that there is one
 * membership. A capture has a filter exactly when it uses BPF.
 */
#pragma once

#include "capture/bpf/program.h"
#include "capture/scope/scope.h"

struct lb_bpf_filter;

/* Borrows `scope`. Fails where BPF cannot be used, and says why. */
struct lb_error *lb_bpf_filter_open(const struct lb_scope *scope, bool cgroup_v1,
				    struct lb_bpf_filter **filter);
void lb_bpf_filter_free(struct lb_bpf_filter *filter);
LB_DEFINE_OWNER(lb_bpf_filter)

/* After each refresh of the scope. */
struct lb_error *lb_bpf_filter_follow(struct lb_bpf_filter *filter);
/* The version of the scope that the programs apply. */
uint64_t lb_bpf_filter_version(const struct lb_bpf_filter *filter);
/* Later programs share this loaded object's maps too. It must outlast their loading. */
void lb_bpf_filter_lend(struct lb_bpf_filter *filter, struct bpf_object *object);
/* Loads a program, which gets the filter, and each shared map by its name. */
struct lb_error *lb_bpf_load(struct lb_bpf *bpf, const struct lb_bpf_filter *filter);
