/* What a process that the recorder has started does before it meets anything untrusted. */
#pragma once

#include <sys/types.h>

/*
 * Gives up every capability for good, and becomes `user` if it is root. Call it before there are
 * threads. NULL; or what it cannot do, with errno, and then the process must end.
 */
const char *lb_drop_privileges(uid_t user);
