/* What a recording says about the host that it was made on. */
#pragma once

#include "model/meta.h"

/* The first name stays. NULL stands for the kernel's. */
struct lb_error *lb_name_host(struct lb_meta *meta, const char *name);
struct lb_error *lb_describe_host(struct lb_meta *meta);
/* Notes the wall clock if it has been stepped, and forgets steps that are older than `span`. */
struct lb_error *lb_follow_wall_clock(struct lb_meta *meta, uint64_t span);
