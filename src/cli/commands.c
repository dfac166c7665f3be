#include "cli/command.h"

/* Each is defined in the file of its name. */
extern const struct lb_command lb_events_command;
extern const struct lb_command lb_extract_command;
extern const struct lb_command lb_info_command;
extern const struct lb_command lb_report_command;
extern const struct lb_command lb_rdma_command;

const struct lb_command *const lb_commands[] = {
	&lb_info_command,    &lb_report_command, &lb_events_command,
	&lb_extract_command, &lb_rdma_command,	 NULL,
};
