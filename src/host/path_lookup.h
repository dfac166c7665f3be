/*
 * Looks up a path in a container without hanging on a FUSE or network file system that does not
 * answer. What the kernel has not cached is asked on a thread, and given a fifth of a second.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "host/tenant_finder.h"

/* What the kernel has cached of a file, so that its file system is not asked. */
bool lb_file_status(int fd, struct statx *status);

/*
 * Like lb_locate_untrusted(). It fails with ETIMEDOUT if there was no answer in time, if the last
 * lookup in this root still has none, or if too much time went into waiting lately, and the
 * tenant of `tid` has had its share. For one thread only.
 */
int lb_locate_promptly(int root_fd, const char *path, pid_t tid);
/* Borrows `finder` until the next call. With NULL, all lookups are the host's. */
void lb_share_lookups(struct lb_tenant_finder *finder);
