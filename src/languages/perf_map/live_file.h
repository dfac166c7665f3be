/*
 * The perf map of one live process: /tmp/perf-PID.map in its own mount namespace, under the id that
 * it has in its own PID namespace. Its /tmp is held open, so the map outlives the container.
 * Nothing here waits long for a file system.
 */
#pragma once

#include <sys/types.h>

#include "base/macros.h"

struct lb_jit_file {
	int fd; /* O_PATH; -1 until a map has been found */
	int tmp_fd;
	int proc_fd;
	pid_t pid;
	pid_t inner_pid;
	uid_t owner;
	bool timed_out;	  /* its file system has failed to answer */
	uint64_t started; /* the process, on the clock of the samples */
};

/* False if the process is gone or out of reach. Release the file either way. */
bool lb_jit_file_locate(struct lb_jit_file *file, pid_t pid, pid_t tid);
/* For a forked process that is out of reach, by its parent's /tmp. False where that cannot be. */
bool lb_jit_file_inherit(struct lb_jit_file *file, const struct lb_jit_file *parent,
			 uint64_t forked);
/* Looks for the map anew. One that has been deleted since it was found is kept. */
void lb_jit_file_reopen(struct lb_jit_file *file);
bool lb_jit_file_process_lives(const struct lb_jit_file *file);
void lb_jit_file_release(struct lb_jit_file *file);
