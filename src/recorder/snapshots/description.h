/* What a recording says about the host that it was made on, and what it is of. */
#pragma once

#include <sys/types.h>

#include "model/meta.h"

/* The first name stays. NULL stands for the kernel's. */
struct lb_error *lb_name_host(struct lb_meta *meta, const char *name);
struct lb_error *lb_describe_host(struct lb_meta *meta);
/* Arguments may hold passwords, so without `keeps_arguments` this notes the program alone. */
struct lb_error *lb_describe_command(struct lb_meta *meta, char *const *words,
				     bool keeps_arguments);
/* Notes a running process's program and arguments. */
struct lb_error *lb_describe_process(struct lb_meta *meta, pid_t pid);
/* Notes the wall clock if it has been stepped, and forgets steps that are older than `span`. */
struct lb_error *lb_follow_wall_clock(struct lb_meta *meta, uint64_t span);
