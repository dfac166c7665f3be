#include "doctor/check.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

struct lb_check_result lb_check_result(enum lb_verdict verdict, const char *fix, const char *format,
				       ...)
{
	struct lb_check_result result = {.verdict = verdict};
	va_list arguments;

	lb_copy_text(result.fix, sizeof(result.fix), fix);
	va_start(arguments, format);
	vsnprintf(result.detail, sizeof(result.detail), format, arguments);
	va_end(arguments);
	return result;
}

struct lb_check_result lb_failed(enum lb_verdict verdict, struct lb_error *error)
{
	LB_OWNED(lb_error) taken = error;

	return lb_check_result(verdict, taken->hint ?: "", "%s", taken->message);
}

int lb_try_event(struct perf_event_attr attr, pid_t tid, int cgroup_fd)
{
	attr.disabled = true;

	LB_AUTOCLOSE int fd = lb_perf_event_open(&attr, tid, cgroup_fd, LB_MAX(sched_getcpu(), 0));

	return fd < 0 ? errno : 0;
}
