/*
 * Whatever acts on the files that the recorder saves by itself: the quota, the uploader, the hook.
 * They form a list, and whoever saves a file tells each in turn, knowing none of them.
 *
 * A file is sealed once it is whole and has its name. That is one event, but it takes three calls.
 * Work on the disk must stay off the recorder's loop, and a consumer that may not miss a file must
 * be able to note it before it exists, since the recorder can be killed at any point.
 */
#pragma once

#include "model/meta.h"

/* Embed one, and get back with LB_CONTAINER_OF. Each call is optional. One file at a time. */
struct lb_consumer {
	/* On the thread that writes the file. */
	void (*before_writing)(struct lb_consumer *consumer, const char *path);
	void (*after_writing)(struct lb_consumer *consumer, const char *path, bool is_sealed);
	/* Then on the loop's thread. */
	void (*on_sealed)(struct lb_consumer *consumer, const char *path,
			  const struct lb_trigger_info *trigger);
	struct lb_consumer *next;
};

#define lb_tell_consumers(first, call, ...)                                                        \
	for (struct lb_consumer *each_ = (first); each_; each_ = each_->next)                      \
	(each_->call ? each_->call(each_, __VA_ARGS__) : (void)0)
