/* Processes and threads as they were at the resolver's point in time. */
#pragma once

#include "base/shares.h"
#include "host/proc.h"
#include "languages/language.h"
#include "resolve/tasks/containers.h"
#include "resolve/tasks/mappings.h"

/* What a process runs, for the process stream. A fork inherits the texts, which may be NULL. */
struct lb_command_of_process {
	char *name;
	char *arguments;
	bool is_read; /* from this process itself */
};

/* Copies the texts, which may be its own. */
void lb_command_set(struct lb_command_of_process *command, const char *name, const char *arguments);

/* One program image: an exec makes a new one. It lives as long as a thread refers to it. */
struct lb_process {
	pid_t pid;
	uint64_t serial; /* never 0, and never reused */
	size_t references;
	lb_tenant_id tenant; /* as of its latest row in the catalog; until then, its parent's */
	char name[LB_COMM_SIZE];
	uint32_t renames;
	struct lb_mappings *code;
	struct lb_mappings *data;
	uint64_t exec_time;		   /* while it may still be inside that exec; else 0 */
	uint64_t inspected_at;		   /* when /proc was last asked about it */
	bool complete;			   /* no record of it is known to be missing */
	bool lost_mappings;		   /* to mapping_shares.h */
	uint64_t visit;			   /* for visiting each process once */
	uint64_t searched_for_vm;	   /* what stacks/vms.c knew when it last did */
	bool is_forked;			   /* while it was recorded, with no exec since */
	bool exec_was_told, exit_was_told; /* to the process stream */
	struct lb_fork_origin origin;
	struct lb_command_of_process command;
};

struct lb_thread {
	pid_t tid;
	struct lb_process *process;
	char comm[LB_COMM_SIZE];
	bool complete;
	struct lb_namespace *space; /* NULL where unknown */
	uint64_t cgroup;	    /* a key of cgroup_paths.h */
	uint64_t cgroup_time;	    /* when it was known to be there */
	uint64_t exit_time;	    /* 0 while it lives */

	/* Its row in the catalog, and what that was made from. */
	lb_id task;
	uint64_t task_generation;
	uint64_t task_cgroup_version;
	uint64_t task_instance; /* of the namespace */
	uint32_t task_renames;
};

/* Fills in, from a live host, what the records never said about a thread as of `time`. */
struct lb_inspector {
	void (*inspect)(struct lb_inspector *inspector, struct lb_thread *thread, uint64_t time);
};

struct lb_tasks {
	struct lb_map threads;	 /* tid -> struct lb_thread */
	struct lb_map processes; /* pid -> its newest struct lb_process */
	struct lb_namespaces namespaces;
	struct lb_cgroup_paths cgroups;
	struct lb_inspector *inspector; /* optional */
	uint64_t changes; /* grows when a record, or its loss, may have changed any of the above */
	uint64_t processes_seen;
	uint64_t visits;       /* numbers the rounds in which each process is visited once */
	size_t mappings_added; /* since they were last counted */
	bool blind;	       /* records are being lost */
};

/* Adds the thread, and its process, as incomplete if they are new. NULL without memory. */
struct lb_thread *lb_tasks_get(struct lb_tasks *tasks, pid_t pid, pid_t tid);
/* The same, made as complete as it can be as of `time`. */
struct lb_thread *lb_tasks_inspect(struct lb_tasks *tasks, pid_t pid, pid_t tid, uint64_t time);
/* NULL if it is not known. */
struct lb_thread *lb_tasks_find(const struct lb_tasks *tasks, pid_t pid, pid_t tid);
/* Brings what the samples of up to LB_PREFETCHED_THREADS will need into the CPU's cache. */
#define LB_PREFETCHED_THREADS 16
void lb_tasks_prefetch(const struct lb_tasks *tasks, const pid_t *tids, size_t count);

void lb_tasks_fork(struct lb_tasks *tasks, pid_t pid, pid_t tid, pid_t parent_pid,
		   pid_t parent_tid);
void lb_tasks_exec(struct lb_tasks *tasks, struct lb_thread *thread, uint64_t time);
void lb_tasks_exit(struct lb_tasks *tasks, struct lb_thread *thread, uint64_t time);
void lb_thread_rename(struct lb_thread *thread, const char *comm);
/* `root` may be NULL. */
void lb_tasks_set_namespace(struct lb_tasks *tasks, struct lb_thread *thread, uint64_t inode,
			    const char *root, uint64_t time);
/* Forgets the names and mappings of all, since lost records may have changed any of them. */
void lb_tasks_distrust(struct lb_tasks *tasks);
void lb_tasks_forget_data_mappings(struct lb_tasks *tasks);
/* Frees the threads that exited before `time`. */
void lb_tasks_reap(struct lb_tasks *tasks, uint64_t time);
void lb_tasks_release(struct lb_tasks *tasks);
