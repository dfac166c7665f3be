/* What each companion does before it touches the network. See ship/companion.h. */
#pragma once

#include <stdbool.h>
#include <unistd.h>

#define LB_INPUT_FD STDIN_FILENO
#define LB_RECORDER_FD STDOUT_FILENO

/* False if a person ran it, or anything else that is no recorder. */
bool lb_has_recorder(void);
/* Gives up root and every capability for good. False, with errno, if it cannot. */
bool lb_confine(void);
