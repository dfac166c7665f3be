#include "perf/open.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/io/file.h"

int lb_perf_event_open(const struct perf_event_attr *attr, pid_t tid, int cgroup_fd, int cpu)
{
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0);

	return syscall(SYS_perf_event_open, attr, cgroup_fd >= 0 ? cgroup_fd : tid, cpu, -1, flags);
}

struct perf_event_attr lb_perf_dummy(void)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = true,
		.exclude_hv = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

static bool can_open(struct perf_event_attr attr)
{
	LB_AUTOCLOSE int fd = lb_perf_event_open(&attr, 0, -1, -1);

	return fd >= 0;
}

struct lb_error *lb_perf_probe(struct lb_perf_abilities *abilities)
{
	struct perf_event_attr plain = lb_perf_dummy();
	struct perf_event_attr kernel = plain, namespaces = plain, cgroups = plain;

	if (!can_open(plain))
		return lb_perf_refusal(errno, "anything");
	kernel.exclude_kernel = false;
	namespaces.namespaces = true;
	cgroups.cgroup = true;
	cgroups.sample_type = PERF_SAMPLE_CGROUP;
	abilities->kernel = can_open(kernel);
	abilities->namespace_records = can_open(namespaces);
	abilities->cgroup_ids = can_open(cgroups);
	return NULL;
}

static struct lb_error *explain_denial(struct lb_error *error)
{
	int64_t level = 0;

	lb_read_number(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", &level);
	if (geteuid() == 0 && level > 2 && error->os_error == EACCES)
		return lb_error_hint(
			error,
			"perf_event_paranoid is %" PRId64
			", at which CAP_PERFMON may not be enough; grant CAP_SYS_ADMIN, "
			"or: sudo sysctl kernel.perf_event_paranoid=2",
			level);
	if (geteuid() == 0 || error->os_error == EPERM)
		return lb_error_hint(error,
				     "perf_event_paranoid is %" PRId64
				     "; grant CAP_PERFMON, and in a "
				     "container let seccomp allow perf_event_open",
				     level);
	if (level > 2)
		return lb_error_hint(error,
				     "perf_event_paranoid is %" PRId64
				     "; run as root, or allow your "
				     "own commands with: sudo sysctl kernel.perf_event_paranoid=2",
				     level);
	return lb_error_hint(
		error, "perf_event_paranoid is %" PRId64 "; run as root, or grant CAP_PERFMON",
		level);
}

struct lb_error *lb_perf_refusal(int os_error, const char *what)
{
	struct lb_error *error = lb_error_os(os_error, "cannot sample %s", what);

	if (os_error == EACCES || os_error == EPERM)
		return explain_denial(error);
	if (os_error == ENOSYS && prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0)
		return lb_error_hint(error,
				     "a seccomp filter is in force, and may hide perf_event_open; "
				     "podman's and CRI-O's allow it only with CAP_PERFMON, so add "
				     "that capability");
	if (os_error == ENOSYS)
		return lb_error_hint(error, "this kernel or sandbox has no perf_event_open");
	if (os_error == EMFILE)
		return lb_error_hint(error, "each thread takes descriptors on each CPU; raise "
					    "ulimit -Hn, or record its cgroup instead");
	return error;
}
