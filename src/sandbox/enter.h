/*
 * The confinement of a parser process. The filter of system calls is what takes away the file
 * system, the network and other processes: no allowed call takes a path, an address or a process
 * id. So it needs no namespace, and is the same for root, in a pod and for an ordinary user.
 */
#pragma once

/* NULL; or what it cannot do, with errno, and then the process must end. */
const char *lb_sandbox_enter(void);
