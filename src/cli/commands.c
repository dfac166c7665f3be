#include "cli/command.h"

/* Each is defined in the file of its name. */

const struct lb_command *const lb_commands[] = {
	NULL,
};
