/* Checks of the streams beyond CPU samples, and of what triggers need. */
#include <fcntl.h>
#include <linux/capability.h>

#include "base/clock.h"
#include "base/units.h"
#include "capture/bpf/sampling.h"
#include "capture/processes/bpf/hooks.h"
#include "doctor/check.h"
#include "host/events/tracefs.h"
#include "host/memory/huge_pages.h"
#include "host/proc.h"
#include "host/rdma/counters.h"
#include "sources/devices/support.h"
#include "sources/memory/hooks.h"
#include "sources/waits/method.h"

static const char *fix_for_bpf(const struct lb_error *error)
{
	if (error->hint)
		return error->hint;
	if (access("/sys/kernel/btf/vmlinux", F_OK) < 0)
		return "use a kernel with CONFIG_DEBUG_INFO_BTF";
	if (error->os_error != EPERM && error->os_error != EACCES)
		return "use Linux 5.15 or later, with CONFIG_BPF_EVENTS";
	return geteuid() ? "run as root, or grant CAP_BPF and CAP_PERFMON"
			 : "grant CAP_BPF and CAP_PERFMON, and let seccomp and lockdown allow bpf";
}

/* Loads what a recorder would, for a scope that has nobody in it. `then` is optional. */
static struct lb_error *try_bpf(struct lb_error *(*then)(const struct lb_scope *scope,
							 struct lb_bpf_filter *filter))
{
	struct lb_scope nobody = {.kind = LB_SCOPE_CGROUP};
	LB_OWNED(lb_bpf_filter) filter = NULL;
	LB_CLEANUP(lb_bpf_sampling_close) struct lb_bpf_sampling sampling = {0};

	if (!lb_has_capability(CAP_SYS_ADMIN) && !lb_has_capability(CAP_BPF))
		return lb_error_os(EPERM, "cannot use BPF");
	LB_TRY(lb_bpf_filter_open(&nobody, false, &filter));
	LB_TRY(lb_bpf_sampling_open(&sampling, filter));
	return then ? then(&nobody, filter) : NULL;
}

static struct lb_error *try_hooks(const struct lb_scope *scope, struct lb_bpf_filter *filter)
{
	return lb_hooks_try(filter);
}

static struct lb_check_result check_bpf(const struct lb_host_facts *host)
{
	LB_OWNED(lb_error) with_hooks = try_bpf(try_hooks);

	if (!with_hooks)
		return lb_works("one event a CPU, which copies only the live part of a stack");

	LB_OWNED(lb_error) error = try_bpf(NULL);

	if (error)
		return lb_limited(fix_for_bpf(error),
				  "plain perf events, which cost programs more: %s",
				  error->message);
	return lb_limited("use Linux 6.14 or later, or 5.17 or later with fentry",
			  "only for samples; process records come from plain perf events, which "
			  "cost programs more: %s",
			  with_hooks->message);
}

static struct lb_check_result check_waits(const struct lb_host_facts *host)
{
	LB_OWNED(lb_error) error = try_bpf(lb_waits_try_bpf);

	if (!error)
		return lb_works("by BPF, with whole stacks and causes");
	return lb_limited(fix_for_bpf(error), "no kernel stacks or causes: %s", error->message);
}

static struct lb_error *try_memory(const struct lb_scope *scope, struct lb_bpf_filter *filter)
{
	LB_CLEANUP(lb_memory_hooks_close) struct lb_memory_hooks hooks = {0};

	LB_TRY(lb_memory_hooks_open(&hooks, filter));
	return lb_memory_hooks_sample(&hooks);
}

static struct lb_check_result check_memory(const struct lb_host_facts *host)
{
	LB_OWNED(lb_error) error = try_bpf(try_memory);

	if (!error)
		return lb_works("what holds it, by the stack that first touched it");
	return lb_limited(fix_for_bpf(error), "only counters, and no memory stream: %s",
			  error->message);
}

static struct lb_check_result check_disks(const struct lb_host_facts *host)
{
	LB_OWNED(lb_error) error = try_bpf(lb_disk_try_bpf);

	if (!error)
		return lb_works("bytes, operations and latency, by process and device");
	return lb_off(fix_for_bpf(error), "only what cgroups count of bytes: %s", error->message);
}

static struct lb_check_result check_network(const struct lb_host_facts *host)
{
	LB_OWNED(lb_error) error = try_bpf(lb_network_try_bpf);

	if (!error)
		return lb_works("TCP's retransmits, resets, failed connects and listen overflows");
	return lb_off(fix_for_bpf(error), "not recorded: %s", error->message);
}

static struct lb_check_result check_page_sizes(const struct lb_host_facts *host)
{
	struct perf_event_attr attr = lb_perf_dummy();

	attr.config = PERF_COUNT_SW_PAGE_FAULTS_MIN;
	attr.sample_period = 1;
	attr.sample_type =
		PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;
	if (lb_try_event(attr, 0, -1))
		return lb_off("use Linux 5.15 or later", "the kernel does not give them");
	return lb_works("of each sampled fault");
}

static struct lb_check_result check_huge_pages(const struct lb_host_facts *host)
{
	LB_AUTOCLOSE int flags = open("/proc/kpageflags", O_RDONLY | O_CLOEXEC);
	uint64_t size = lb_thp_size();

	if (flags < 0 || !lb_has_capability(CAP_SYS_ADMIN))
		return lb_limited("run as root", "not counted in processes of over about 1 GiB");
	if (size)
		return lb_works("hugetlb, and transparent ones of %s", lb_format_size(size).text);
	return lb_works("hugetlb; the kernel has no transparent ones");
}

static struct lb_check_result check_tracepoints(const struct lb_host_facts *host)
{
	LB_OWNED(lb_tracepoint) tracepoint = NULL;
	struct perf_event_attr attr = lb_perf_dummy();
	struct lb_error *error = lb_tracepoint_find("signal:signal_deliver", &tracepoint);

	if (error)
		return lb_failed(LB_OFF, error);
	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = tracepoint->id;
	attr.exclude_kernel = false;
	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_RAW;

	int failure = lb_try_event(attr, 0, -1);

	if (failure)
		return lb_failed(LB_OFF, lb_perf_refusal(failure, "a tracepoint"));
	return lb_works("for --event, and for crash, OOM and tracepoint triggers");
}

static struct lb_check_result check_hardware_events(const struct lb_host_facts *host)
{
	struct perf_event_attr attr = lb_perf_dummy();

	attr.type = PERF_TYPE_HARDWARE;
	attr.config = PERF_COUNT_HW_CPU_CYCLES;
	attr.sample_period = LB_SECOND;
	if (lb_try_event(attr, 0, -1))
		return lb_off("in a virtual machine, have the hypervisor expose the PMU",
			      "the CPU offers none; only --event would use them");
	return lb_works("for --event, such as cycles");
}

/* Lists the devices and reads no counter, since firmware can take minutes to answer. */
static struct lb_error *list_rdma_devices(lb_rdma_names *devices)
{
	struct lb_rdma_tree tree;

	LB_TRY(lb_rdma_tree_init(&tree, NULL));
	LB_TRY(lb_rdma_check(&tree));
	return lb_rdma_list(&tree, devices);
}

static struct lb_check_result check_rdma(const struct lb_host_facts *host)
{
	LB_CLEANUP(lb_vector_release) lb_rdma_names devices = {0};
	struct lb_error *error = list_rdma_devices(&devices);

	if (error)
		return lb_failed(LB_OFF, error);
	if (devices.count)
		return lb_works("the counters of %zu device%s", devices.count,
				devices.count == 1 ? "" : "s");
	return lb_off("if the host has one, load its driver, as with modprobe mlx5_ib",
		      "there is no RDMA device");
}

const struct lb_check lb_stream_checks[] = {
	{"bpf", check_bpf},
	{"waits", check_waits, .needs_sampling = true},
	{"disks", check_disks, .needs_sampling = true},
	{"network", check_network, .needs_sampling = true},
	{"memory", check_memory, .needs_sampling = true},
	{"page-sizes", check_page_sizes, .needs_sampling = true},
	{"huge-pages", check_huge_pages},
	{"tracepoints", check_tracepoints, .needs_sampling = true},
	{"hardware-events", check_hardware_events, .needs_sampling = true},
	{"rdma", check_rdma},
	{0},
};
