/* Private views of the kernel's file systems, which leave the host's mount table alone. */
#pragma once

/*
 * A descriptor for the root of a read-only mount of `type` that is attached nowhere and goes away
 * when it is closed. Needs CAP_SYS_ADMIN. -1 on failure, with errno set.
 */
int lb_mount_detached(const char *type);
