#include "host/namespaces.h"

#include <fcntl.h>
#include <sched.h>

#include "base/file.h"
#include "host/proc.h"

struct lb_error *lb_join_host_cgroup_namespace(void)
{
	uint64_t own = lb_proc_namespace(getpid(), "cgroup");

	if (!own || own == LB_INITIAL_CGROUP_NAMESPACE ||
	    lb_proc_namespace(getpid(), "pid") != LB_INITIAL_PID_NAMESPACE)
		return NULL;

	LB_AUTOCLOSE int fd = lb_open("/proc/1/ns/cgroup", O_RDONLY);

	if (fd >= 0 && setns(fd, CLONE_NEWCGROUP) == 0)
		return NULL;
	return lb_error_hint(lb_error_os(errno, "cannot join the host's cgroup namespace, so other "
						"containers may lack their names"),
			     "grant CAP_SYS_ADMIN and CAP_SYS_PTRACE, or use --cgroupns=host");
}
