/*
 * Tells of new cgroups as they are made, so that nobody has to walk the tree again and again.
 *
 * inotify does that, but its watches are few and shared with the host's other programs, and its
 * queue can overflow. Whenever a cgroup may have been missed, the watch falls back on walking the
 * tree twice a second until it is complete again.
 */
#pragma once

#include "host/cgroup/cgroups.h"

struct lb_cgroup_watch;

/* For the hierarchy that lb_cgroups_open_directory() gives. Keeps no reference to `cgroups`. */
struct lb_error *lb_cgroup_watch_new(const struct lb_cgroups *cgroups, const char *controller,
				     struct lb_cgroup_watch **watch);
void lb_cgroup_watch_free(struct lb_cgroup_watch *watch);

/* Readable when there is something to poll. -1 where inotify is not to be had. */
int lb_cgroup_watch_fd(const struct lb_cgroup_watch *watch);

/*
 * Visits the cgroups that were made since the last call: all of them the first time, and whenever
 * inotify may have missed one. `visit` returns whether it wants to hear of that cgroup's children.
 */
struct lb_error *lb_cgroup_watch_poll(struct lb_cgroup_watch *watch, lb_cgroup_visitor *visit,
				      void *context);
