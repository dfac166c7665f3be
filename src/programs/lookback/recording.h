/* What the commands that record, and those that save a recording, have in common. */
#pragma once

#include "control/place.h"
#include "programs/lookback/command.h"
#include "recorder/settings.h"

/* The option groups of a struct lb_recorder_settings that is `member` of `type`. */
/* clang-format off */
#define LB_RECORDING_GROUPS(type, member) \
	{"What to record", lb_capture_options, offsetof(type, member.capture)}, \
	{"What to keep", lb_recorder_options, offsetof(type, member), \
	 lb_recorder_settings_release, lb_recorder_settings_init}, \
	{"Triggers", lb_trigger_options, offsetof(type, member)}

#define LB_DIR_OPTION(type) \
	{"dir", 'd', "DIR", lb_option_text, offsetof(type, directory), LB_DIRECTORY_HELP}
/* clang-format on */

extern const struct lb_command lb_run_command;
extern const struct lb_command lb_record_command;

/* Two lines on what was saved, and the command to look at it. */
void lb_announce_snapshot(const char *path, const char *summary, uint64_t bytes);
