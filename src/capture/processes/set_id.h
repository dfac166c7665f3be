/*
 * The kernel takes a task's perf events away when it execs a set-id program, or one that it may not
 * read. Those events hear nothing more of it or of its children. Under `run` and `--pid` that is
 * every stream without BPF, and the event stream with it.
 */
#pragma once

#include "capture/context.h"

/*
 * For an EXIT record of a task's own events, when its turn has come. If it was such an exec, this
 * reports the loss of `stream`, which is LB_STREAM_COUNT for all.
 */
struct lb_error *lb_report_if_set_id(struct lb_capture *capture, enum lb_stream stream, pid_t pid,
				     uint64_t time);
