/*
 * Names the processes whose exec was not seen, and reads titles, from /proc/PID/cmdline.
 *
 * That is the process's own memory, and reading it can block for as long as the process likes. So a
 * background job does it, and is left behind if it gets stuck. /proc is ahead of the queue, so what
 * it read goes through that, and counts only if the process is then still the same program.
 */
#pragma once

#include "base/background_job.h"
#include "capture/context.h"
#include "host/program_name.h"

/* Set `capture`, and zero the rest. */
struct lb_command_lines {
	struct lb_capture *capture;
	struct lb_background_job *job;
	struct lb_command_round *round;
	uint64_t began;
	unsigned stuck_jobs;
};

/* Begins to read those that are wanted, unless it is still at it. */
struct lb_error *lb_command_lines_request(struct lb_command_lines *lines, uint64_t now);
/* Before a drain. */
void lb_command_lines_collect(struct lb_command_lines *lines, uint64_t now);
void lb_command_lines_release(struct lb_command_lines *lines);

/* Replaces the text with the words and a space between them. */
void lb_join_arguments(struct lb_buffer *text, struct lb_command_line line);
