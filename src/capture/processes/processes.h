/*
 * Keeps the resolver's picture of the scope's processes true.
 *
 * Process records go to forward rings, since losing one spoils every later sample. Some wake the
 * recorder, which then has a millisecond or so to catch what may not last: the mapped file, the
 * cgroup's path, the namespace's root. They come from BPF where they can (bpf/hooks.h).
 *
 * Otherwise they come from perf events on the scope, and each wakes the recorder. Data mappings are
 * many and less urgent, so they then have rings of their own that wake nobody until they fill.
 */
#pragma once

#include "capture/context.h"

struct lb_processes;

struct lb_error *lb_processes_open(struct lb_capture *capture, struct lb_processes **processes);
void lb_processes_free(struct lb_processes *processes);

/* Otherwise only an interpreter's arguments leave the kernel, for the name of its script. */
void lb_processes_send_arguments(struct lb_processes *processes, bool of_every_program);
bool lb_processes_come_from_bpf(const struct lb_processes *processes);

/* Follows the scope and the CPUs. */
struct lb_error *lb_processes_sync(struct lb_processes *processes);
/* Reads every process in the scope from /proc. */
struct lb_error *lb_processes_survey(struct lb_processes *processes);
/* Moves the rings' records to the resolver's queue. */
struct lb_error *lb_processes_drain(struct lb_processes *processes);
/* When a sample's turn has come. On some kernels no record tells of an unshare or a setns. */
void lb_processes_see_namespace(struct lb_processes *processes, const struct lb_sample *sample,
				uint64_t inode);
/* The resolver has applied what was drained. */
void lb_processes_caught_up(struct lb_processes *processes);
void lb_processes_shrink(struct lb_processes *processes);
/* Now and then, finds the tasks that came or went without a record. */
struct lb_error *lb_processes_sweep(struct lb_processes *processes, uint64_t now);
