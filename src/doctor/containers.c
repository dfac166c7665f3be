/* Checks of telling containers apart, naming them and reading their counters. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "doctor/check.h"
#include "host/namespaces.h"
#include "host/proc.h"
#include "host/runtimes/runtimes.h"

static void check_cgroups(const struct lb_patient *patient, struct lb_diagnosis *diagnosis)
{
	static const char *const layouts[] = {
		[LB_CGROUPS_V1] = "version 1",
		[LB_CGROUPS_V2] = "version 2",
		[LB_CGROUPS_HYBRID] = "version 2 beside version 1",
	};
	enum lb_cgroup_layout layout = lb_cgroups_layout(patient->cgroups);
	uint64_t cgroups = lb_proc_namespace(getpid(), "cgroup");
	uint64_t pids = lb_proc_namespace(getpid(), "pid");

	if (layout == LB_CGROUPS_NONE) {
		lb_diagnose(diagnosis, LB_OFF, "no cgroup file system is mounted");
		lb_prescribe(diagnosis, "mount -t cgroup2 cgroup2 /sys/fs/cgroup");
	} else if ((cgroups && cgroups != LB_INITIAL_CGROUP_NAMESPACE) ||
		   (pids && pids != LB_INITIAL_PID_NAMESPACE)) {
		lb_diagnose(diagnosis, LB_LIMITED, "%s, seen from inside a container",
			    layouts[layout]);
		lb_prescribe(diagnosis, "to record other containers, use the host's namespaces: "
					"--pid=host --cgroupns=host");
	} else {
		lb_diagnose(diagnosis, LB_WORKS, "%s", layouts[layout]);
	}
}

static void check_cgroup_scope(const struct lb_patient *patient, struct lb_diagnosis *diagnosis)
{
	char path[PATH_MAX] = "/";

	if (lb_diagnose_error(diagnosis, LB_OFF, lb_cgroups_check_ids(patient->cgroups)))
		return;
	lb_cgroups_controller_path(patient->cgroups, getpid(), "perf_event", path, sizeof(path));

	LB_AUTOCLOSE int fd = lb_cgroups_open_directory(patient->cgroups, "perf_event", path);
	int failure = fd < 0 ? errno : lb_try_event(lb_perf_dummy(), -1, fd);

	if (failure)
		lb_diagnose_error(diagnosis, LB_OFF, lb_perf_refusal(failure, "a cgroup"));
	else
		lb_diagnose(diagnosis, LB_WORKS, "record --cgroup and --container");
}

static bool can_look_up_an_id(const struct lb_cgroups *cgroups)
{
	char path[PATH_MAX] = "/";
	struct stat status;

	lb_cgroups_controller_path(cgroups, getpid(), "perf_event", path, sizeof(path));

	LB_AUTOCLOSE int fd = lb_cgroups_open_directory(cgroups, "perf_event", path);

	return fd >= 0 && fstat(fd, &status) == 0 &&
	       lb_cgroups_path_of_id(cgroups, status.st_ino, path, sizeof(path));
}

static void check_cgroup_ids(const struct lb_patient *patient, struct lb_diagnosis *diagnosis)
{
	struct lb_error *trouble = lb_cgroups_check_ids(patient->cgroups);

	if (lb_diagnose_error(diagnosis, LB_LIMITED,
			      lb_error_prefix(trouble, "cgroups are read from /proc")))
		return;
	if (!patient->abilities.cgroup_ids) {
		lb_diagnose(diagnosis, LB_LIMITED,
			    "samples have none, so cgroups are read from /proc");
		lb_prescribe(diagnosis, "use Linux 5.15 or later, with CONFIG_CGROUP_PERF");
	} else if (!can_look_up_an_id(patient->cgroups)) {
		lb_diagnose(diagnosis, LB_LIMITED,
			    "ids cannot be looked up, so cgroups are read from /proc");
		lb_prescribe(diagnosis, "run as root, or grant CAP_DAC_READ_SEARCH");
	} else {
		lb_diagnose(diagnosis, LB_WORKS, "each sample carries its cgroup");
	}
}

static void check_namespaces(const struct lb_patient *patient, struct lb_diagnosis *diagnosis)
{
	if (!lb_proc_namespace(getpid(), "cgroup")) {
		lb_diagnose(diagnosis, LB_OFF, "there are no cgroup namespaces in /proc");
		lb_prescribe(diagnosis, "mount /proc, on a kernel with CONFIG_CGROUPS");
	} else if (!patient->abilities.namespace_records) {
		lb_diagnose(diagnosis, LB_LIMITED,
			    "a new cgroup namespace is noticed only at an exec");
		lb_prescribe(diagnosis, "run as root, or grant CAP_PERFMON");
	} else {
		lb_diagnose(diagnosis, LB_WORKS, "each new cgroup namespace is noticed at once");
	}
}

static void check_names(const struct lb_patient *patient, struct lb_diagnosis *diagnosis)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer readable = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer refused = {0};

	lb_runtime_list_roots(&readable, &refused);
	if (refused.size) {
		lb_diagnose(diagnosis, LB_LIMITED, "cannot read %s", lb_buffer_text(&refused));
		lb_prescribe(diagnosis, "run as root, or grant CAP_DAC_READ_SEARCH");
	} else if (readable.size) {
		lb_diagnose(diagnosis, LB_WORKS, "from %s", lb_buffer_text(&readable));
	} else {
		lb_diagnose(diagnosis, LB_WORKS,
			    "from cgroup paths; no runtime's state is in its usual place");
	}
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

static void check_counters(const struct lb_patient *patient, struct lb_diagnosis *diagnosis)
{
	enum lb_cgroup_layout layout = lb_cgroups_layout(patient->cgroups);
	bool cpu = has_controller(patient->cgroups, "cpu");
	bool memory = has_controller(patient->cgroups, "memory");

	if (layout == LB_CGROUPS_NONE) {
		check_cgroups(patient, diagnosis);
	} else if (cpu && memory) {
		lb_diagnose(diagnosis, LB_WORKS, "CPU use, throttling, memory and OOM kills");
	} else {
		lb_diagnose(diagnosis, LB_LIMITED, "no %s controller is enabled",
			    cpu	     ? "memory"
			    : memory ? "cpu"
				     : "cpu or memory");
		lb_prescribe(diagnosis,
			     layout == LB_CGROUPS_V2
				     ? "echo +cpu +memory >/sys/fs/cgroup/cgroup.subtree_control"
				     : "mount the cpu and memory controllers under /sys/fs/cgroup");
	}
}

static void check_pressure(const struct lb_patient *patient, struct lb_diagnosis *diagnosis)
{
	LB_AUTOCLOSE int root = lb_cgroups_open_directory(patient->cgroups, NULL, "/");
	char line[256];

	if (!lb_read_line(AT_FDCWD, "/proc/pressure/cpu", line, sizeof(line))) {
		lb_diagnose(diagnosis, LB_OFF, "the kernel keeps no pressure stall information");
		lb_prescribe(diagnosis, "boot with psi=1, a kernel with CONFIG_PSI");
	} else if (root < 0) {
		lb_diagnose(diagnosis, LB_OFF, "only cgroup version 2 has it for containers");
		lb_prescribe(diagnosis, "boot with systemd.unified_cgroup_hierarchy=1");
	} else if (!lb_read_line(root, "cpu.pressure", line, sizeof(line))) {
		lb_diagnose(diagnosis, LB_OFF, "the kernel keeps none for cgroups");
		lb_prescribe(diagnosis, "boot without cgroup_disable=pressure");
	} else {
		lb_diagnose(diagnosis, LB_WORKS, "CPU, memory and I/O stalls of each container");
	}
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
