#include "host/namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "base/io/file.h"
#include "host/proc.h"

/* Such a path begins with "/..". Unlike a process's namespaces, anybody may read it. */
static bool is_outside_our_cgroups(pid_t pid)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer lines = {0};

	return lb_read_file(AT_FDCWD, lb_proc_path(pid, "cgroup").text, LB_MIB, &lines) &&
	       (strstr(lb_buffer_text(&lines), ":/../") ||
		strstr(lb_buffer_text(&lines), ":/..\n"));
}

uint64_t lb_host_cgroup_namespace(void)
{
	return lb_proc_namespace(1, "cgroup") ?: LB_INITIAL_CGROUP_NAMESPACE;
}

struct lb_error *lb_join_host_cgroup_namespace(void)
{
	uint64_t own = lb_proc_namespace(getpid(), "cgroup");

	if (!own || own == LB_INITIAL_CGROUP_NAMESPACE ||
	    (lb_proc_namespace(getpid(), "pid") != LB_INITIAL_PID_NAMESPACE &&
	     !is_outside_our_cgroups(1)))
		return NULL;

	LB_AUTOCLOSE int own_fd = lb_open("/proc/self/ns/cgroup", O_RDONLY);
	LB_AUTOCLOSE int fd = own_fd < 0 ? -1 : lb_open("/proc/1/ns/cgroup", O_RDONLY);

	/* A first process whose cgroups do not hold ours is a neighbour, like a pod's sandbox. */
	if (fd >= 0 && setns(fd, CLONE_NEWCGROUP) == 0 &&
	    (!is_outside_our_cgroups(getpid()) || setns(own_fd, CLONE_NEWCGROUP) == 0))
		return NULL;
	return lb_error_hint(lb_error_os(errno, "cannot join the host's cgroup namespace, so other "
						"containers may lack their names"),
			     "grant CAP_SYS_ADMIN and CAP_SYS_PTRACE, or use --cgroupns=host");
}
