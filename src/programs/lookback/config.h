/*
 * A command's arguments, from its config file and then its flags, so that flags win. The file has
 * the flags' names: "frequency = 199". Loading builds new arguments, so a bad file changes nothing.
 */
#pragma once

#include "base/collections/buffer.h"
#include "programs/lookback/command.h"

struct lb_config {
	const struct lb_command *command;
	void *arguments;
	/* The values given to each group of options, to tell whether a reload changed any. */
	struct lb_buffer given[LB_MAX_OPTION_GROUPS];
	LB_VECTOR(char *) texts;
};

/* `path` may be NULL. Names that only `sibling` has, if it is given, are passed over. */
struct lb_error *lb_config_load(const struct lb_command *command, const struct lb_command *sibling,
				const char *path, const struct lb_operands *command_line,
				struct lb_config **config);
bool lb_config_group_differs(const struct lb_config *a, const struct lb_config *b,
			     const struct lb_option *group);
void lb_config_free(struct lb_config *config);
LB_DEFINE_OWNER(lb_config)
