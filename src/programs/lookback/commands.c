#include "programs/lookback/command.h"

/* Each is defined in the file of its name. */
extern const struct lb_command lb_run_command;
extern const struct lb_command lb_record_command;
extern const struct lb_command lb_snap_command;
extern const struct lb_command lb_status_command;
extern const struct lb_command lb_pause_command;
extern const struct lb_command lb_resume_command;
extern const struct lb_command lb_reload_command;
extern const struct lb_command lb_recover_command;
extern const struct lb_command lb_events_command;
extern const struct lb_command lb_explain_command;
extern const struct lb_command lb_diff_command;
extern const struct lb_command lb_export_command;
extern const struct lb_command lb_extract_command;
extern const struct lb_command lb_info_command;
extern const struct lb_command lb_top_command;
extern const struct lb_command lb_report_command;
extern const struct lb_command lb_view_command;
extern const struct lb_command lb_rdma_command;
extern const struct lb_command lb_doctor_command;

/* clang-format off */
const struct lb_command *const lb_commands[] = {
	&lb_run_command,
	&lb_record_command,
	&lb_snap_command,
	&lb_status_command,
	&lb_pause_command,
	&lb_resume_command,
	&lb_reload_command,
	&lb_recover_command,
	&lb_top_command,
	&lb_info_command,
	&lb_report_command,
	&lb_events_command,
	&lb_explain_command,
	&lb_diff_command,
	&lb_view_command,
	&lb_export_command,
	&lb_extract_command,
	&lb_rdma_command,
	&lb_doctor_command,
	NULL,
};
/* clang-format on */
