/* Checks of telling containers apart, naming them and reading their counters. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "doctor/check.h"
#include "host/namespaces.h"
#include "host/proc.h"
#include "host/runtimes/runtimes.h"

static struct lb_check_result check_cgroups(const struct lb_host_facts *host)
{
	static const char *const layouts[] = {
		[LB_CGROUPS_V1] = "version 1",
		[LB_CGROUPS_V2] = "version 2",
		[LB_CGROUPS_HYBRID] = "version 2 beside version 1",
	};
	enum lb_cgroup_layout layout = lb_cgroups_layout(host->cgroups);
	uint64_t cgroups = lb_proc_namespace(getpid(), "cgroup");
	uint64_t pids = lb_proc_namespace(getpid(), "pid");

	if (layout == LB_CGROUPS_NONE)
		return lb_off("mount -t cgroup2 cgroup2 /sys/fs/cgroup",
			      "no cgroup file system is mounted");
	if ((cgroups && cgroups != LB_INITIAL_CGROUP_NAMESPACE) ||
	    (pids && pids != LB_INITIAL_PID_NAMESPACE))
		return lb_limited("to record other containers, use the host's namespaces: "
				  "--pid=host --cgroupns=host",
				  "%s, seen from inside a container", layouts[layout]);
	return lb_works("%s", layouts[layout]);
}

static int open_own_cgroup(const struct lb_cgroups *cgroups)
{
	char path[PATH_MAX] = "/";

	lb_cgroups_controller_path(cgroups, getpid(), "perf_event", path, sizeof(path));
	return lb_cgroups_open_directory(cgroups, "perf_event", path);
}

static struct lb_check_result check_cgroup_scope(const struct lb_host_facts *host)
{
	struct lb_error *error = lb_cgroups_check_ids(host->cgroups);

	if (error)
		return lb_failed(LB_OFF, error);

	LB_AUTOCLOSE int fd = open_own_cgroup(host->cgroups);
	int failure = fd < 0 ? errno : lb_try_event(lb_perf_dummy(), -1, fd);

	if (failure)
		return lb_failed(LB_OFF, lb_perf_refusal(failure, "a cgroup"));
	return lb_works("record --cgroup and --container");
}

static bool can_look_up_an_id(const struct lb_cgroups *cgroups)
{
	LB_AUTOCLOSE int fd = open_own_cgroup(cgroups);
	char path[PATH_MAX];
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 &&
	       lb_cgroups_path_of_id(cgroups, status.st_ino, path, sizeof(path));
}

static struct lb_check_result check_cgroup_ids(const struct lb_host_facts *host)
{
	struct lb_error *error = lb_cgroups_check_ids(host->cgroups);

	if (error)
		return lb_failed(LB_LIMITED, lb_error_prefix(error, "cgroups are read from /proc"));
	if (!host->abilities.cgroup_ids)
		return lb_limited("use Linux 5.15 or later, with CONFIG_CGROUP_PERF",
				  "samples have none, so cgroups are read from /proc");
	if (!can_look_up_an_id(host->cgroups))
		return lb_limited("run as root, or grant CAP_DAC_READ_SEARCH",
				  "ids cannot be looked up, so cgroups are read from /proc");
	return lb_works("each sample carries its cgroup");
}

static struct lb_check_result check_namespaces(const struct lb_host_facts *host)
{
	if (!lb_proc_namespace(getpid(), "cgroup"))
		return lb_off("mount /proc, on a kernel with CONFIG_CGROUPS",
			      "there are no cgroup namespaces in /proc");
	if (!host->abilities.namespace_records)
		return lb_limited("run as root, or grant CAP_PERFMON",
				  "a new cgroup namespace is noticed only at an exec");
	return lb_works("each new cgroup namespace is noticed at once");
}

static struct lb_check_result check_names(const struct lb_host_facts *host)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer readable = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer refused = {0};

	lb_runtime_list_roots(&readable, &refused);
	if (refused.size)
		return lb_limited("run as root, or grant CAP_DAC_READ_SEARCH", "cannot read %s",
				  lb_buffer_text(&refused));
	if (readable.size)
		return lb_works("from %s", lb_buffer_text(&readable));
	return lb_works("from cgroup paths; no runtime's state is in its usual place");
}

static bool has_controller(const struct lb_cgroups *cgroups, const char *controller)
{
	LB_AUTOCLOSE int root = lb_cgroups_open_directory(cgroups, NULL, "/");
	char enabled[256];

	if (lb_cgroups_on_v1(cgroups, controller))
		return true;
	if (root < 0 || !lb_read_line(root, "cgroup.subtree_control", enabled, sizeof(enabled)))
		return false;
	for (char *rest = enabled, *word; (word = strsep(&rest, " "));)
		if (strcmp(word, controller) == 0)
			return true;
	return false;
}

static struct lb_check_result check_counters(const struct lb_host_facts *host)
{
	enum lb_cgroup_layout layout = lb_cgroups_layout(host->cgroups);
	bool cpu = has_controller(host->cgroups, "cpu");
	bool memory = has_controller(host->cgroups, "memory");

	if (layout == LB_CGROUPS_NONE)
		return check_cgroups(host);
	if (cpu && memory)
		return lb_works("CPU use, throttling, memory and OOM kills");
	return lb_limited(layout == LB_CGROUPS_V2
				  ? "echo +cpu +memory >/sys/fs/cgroup/cgroup.subtree_control"
				  : "mount the cpu and memory controllers under /sys/fs/cgroup",
			  "no %s controller is enabled",
			  cpu	   ? "memory"
			  : memory ? "cpu"
				   : "cpu or memory");
}

static struct lb_check_result check_pressure(const struct lb_host_facts *host)
{
	LB_AUTOCLOSE int root = lb_cgroups_open_directory(host->cgroups, NULL, "/");
	char line[256];

	if (!lb_read_line(AT_FDCWD, "/proc/pressure/cpu", line, sizeof(line)))
		return lb_off("boot with psi=1, a kernel with CONFIG_PSI",
			      "the kernel keeps no pressure stall information");
	if (root < 0)
		return lb_off("boot with systemd.unified_cgroup_hierarchy=1",
			      "only cgroup version 2 has it for containers");
	if (!lb_read_line(root, "cpu.pressure", line, sizeof(line)))
		return lb_off("boot without cgroup_disable=pressure",
			      "the kernel keeps none for cgroups");
	return lb_works("CPU, memory and I/O stalls of each container");
}

const struct lb_check lb_container_checks[] = {
	{"cgroups", check_cgroups},
	{"cgroup-scope", check_cgroup_scope, .needs_sampling = true},
	{"cgroup-ids", check_cgroup_ids, .needs_sampling = true},
	{"namespaces", check_namespaces, .needs_sampling = true},
	{"container-names", check_names},
	{"cgroup-counters", check_counters},
	{"pressure", check_pressure},
	{0},
};
