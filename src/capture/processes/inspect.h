/* Learns from the live host what records don't say. /proc tells of now, and records of the past. */
#pragma once

#include "capture/processes/bpf/decode.h"
#include "capture/processes/bpf/hooks.h"
#include "capture/processes/held_mounts.h"
#include "capture/sampler/rings.h"

struct lb_host_inspector {
	struct lb_inspector hook;
	struct lb_capture *capture;
	struct lb_map parents; /* pid -> pid, for live processes whose fork we saw */
	/* tid -> the time of a fork, an exec or the end of a refusal that the resolver has yet to
	 * apply */
	struct lb_map pending;
	const struct lb_rings *rings; /* where more of those may be waiting... */
	const struct lb_hooks *hooks; /* ...or here, unless it is NULL */
	struct lb_map recent;	      /* a key of a mapping -> the file, held for a second */
	uint64_t recent_since;
	struct lb_held_mounts mounts;
	struct lb_range blind; /* when records were last being lost */
};

/* Also hooks it into the capture's resolver. */
void lb_inspector_init(struct lb_host_inspector *inspector, struct lb_capture *capture,
		       const struct lb_rings *rings, const struct lb_hooks *hooks);
/* True if it has let go of files for which the BPF program may not have woken us. */
bool lb_inspector_caught_up(struct lb_host_inspector *inspector);
void lb_inspector_release(struct lb_host_inspector *inspector);

/* A reference to a mapping's file; only its name if it cannot be had. NULL without memory. */
struct lb_file *lb_inspect_mapped_file(struct lb_host_inspector *inspector,
				       const struct lb_record *record,
				       const struct lb_file_hints *hints);
/* /proc is not asked about the task until the resolver has come to `time`. */
void lb_inspector_expect(struct lb_host_inspector *inspector, pid_t tid, uint64_t time);
/* The caller frees it. NULL if the task has gone, or left that namespace. */
char *lb_inspect_namespace_root(struct lb_host_inspector *inspector, pid_t tid, uint64_t inode);
/* Reads a process and all its threads as they are now. */
void lb_inspect_process(struct lb_host_inspector *inspector, pid_t pid);
