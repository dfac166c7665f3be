/* What differs between kernels in how the BPF program gets at the scheduler. */
#pragma once

#include "base/error.h"
#include "sources/waits/bpf/abi.h"

struct bpf_link;
struct bpf_program;

/*
 * Fills in the fields of `config` that describe the running kernel and the architecture.
 * `has_resume_tracepoint` is false before Linux 6.15, where a kprobe stands in for it.
 */
struct lb_error *lb_waits_inspect_kernel(struct lb_waits_config *config,
					 bool *has_resume_tracepoint);
struct lb_error *lb_waits_attach_kprobe(struct bpf_program *program, struct bpf_link **link);
