/* The settings that run and record share. */
#pragma once

#include "capture/settings.h"

struct lb_recorder_settings {
	struct lb_capture_settings capture;
	uint64_t history;
	uint64_t history_size; /* 0 to fit it to the host */
};

/* For all but `capture`, which has a table of its own. */
extern const struct lb_option lb_recorder_options[];

void lb_recorder_settings_init(struct lb_recorder_settings *settings);
void lb_recorder_settings_release(struct lb_recorder_settings *settings);
uint64_t lb_history_size_of(const struct lb_recorder_settings *settings);
