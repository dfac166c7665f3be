/* What /proc says of running tasks. A task can end at any moment, so failure is ordinary here. */
#pragma once

#include <sys/types.h>

#include "base/collections/vector.h"
#include "perf/record.h"

#define LB_COMM_SIZE 16

typedef LB_VECTOR(pid_t) lb_pid_list;

struct lb_proc_path {
	char text[96];
};

/* "/proc/TID/ENTRY". Go by a live thread's id: a main thread that has exited shows nothing. */
struct lb_proc_path lb_proc_path(pid_t tid, const char *entry);

/* These append to the list. */
bool lb_proc_list_processes(lb_pid_list *pids);
bool lb_proc_list_threads(pid_t pid, lb_pid_list *tids);
/* The process and all its descendants. */
bool lb_proc_list_family(pid_t pid, lb_pid_list *pids);

bool lb_proc_comm(pid_t tid, char comm[LB_COMM_SIZE]);
/* The last number on a line of /proc/TID/status, such as "Tgid", or "NSpid" for the innermost. */
bool lb_proc_status_number(pid_t tid, const char *key, int64_t *number);
/* The inode of a namespace, such as "cgroup"; 0 where that cannot be told. */
uint64_t lb_proc_namespace(pid_t tid, const char *kind);
bool lb_proc_thread_exists(pid_t pid, pid_t tid);
/* The letter that ps shows, such as 'R'; 0 where there is no such task. */
char lb_proc_state(pid_t tid);
/* Of the task whose directory that is, on lb_now()'s clock. Early by up to a tick, never late. */
bool lb_proc_start_time(int proc_fd, uint64_t *started);
/* The parent of which the process is still a copy, having made no exec; else 0. */
pid_t lb_proc_forked_from(pid_t pid);
bool lb_proc_is_kernel_thread(pid_t tid);
/* Whether this process has a CAP_* capability. */
bool lb_has_capability(int capability);

/* A line of maps, or a heading in smaps. The path points into `line`. */
bool lb_proc_parse_mapping(char *line, struct lb_mmap_record *mapping);
/* Calls `visit` for each mapping, as the kernel would have recorded it. Gives their number. */
size_t lb_proc_each_mapping(pid_t tid, void (*visit)(void *context, struct lb_mmap_record *mapping),
			    void *context);
