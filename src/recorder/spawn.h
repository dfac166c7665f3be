/* Starts the programs that work for the recorder. They inherit none of its signal settings. */
#pragma once

#include <sys/types.h>

/*
 * In a process group of its own, so that all of it can be killed and a terminal's Ctrl-C misses it.
 * An `input_fd` of -1 gives it no input. Returns 0 or an errno value.
 */
int lb_spawn(pid_t *pid, char **words, char **environment, int input_fd, int output_fd);
