/* An exec or an exit, with what the process stream wants beyond a process record. */
#pragma once

#include <sys/types.h>

#include "host/program_name.h"

#define LB_UNKNOWN_EXIT_CODE (-1)

struct lb_life_record {
	bool is_exit;
	bool may_live_on; /* only a thread is known to have exited */
	pid_t pid, tid;
	pid_t parent; /* 0 where unknown */
	uint64_t time;
	uint64_t cgroup; /* an id, or 0 */

	int exit_code;	  /* as wait() gives it */
	uint64_t started; /* 0 where unknown */

	/* Of an exec. These last only for the call. */
	const char *program; /* NULL where only its comm is known */
	const char *script;  /* what was run by its "#!" line, or NULL */
	struct lb_command_line line;
};
