/* Starts the programs that work for the recorder. They inherit none of its signal settings. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct lb_spawn {
	char **words;
	char **environment;
	int input_fd; /* -1 for none */
	int output_fd;
	/* Otherwise it loses whatever protection from the OOM killer the recorder was given. */
	bool shares_oom_score;
	const char *program; /* NULL for the first word */
	bool joins_errors;   /* standard error goes to `output_fd` too */
};

/*
 * In a process group of its own, so that all of it can be killed and a terminal's Ctrl-C misses it.
 * Returns 0 or an errno value.
 */
int lb_spawn(const struct lb_spawn *spawn, pid_t *pid);
