/* Checks of what can be sampled, and of what the samples can be called. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/units.h"
#include "confined/process.h"
#include "doctor/check.h"
#include "host/cpus.h"
#include "host/proc.h"

#define PROBE_PERIOD LB_MILLISECOND
#define PROBE_CPU_TIME (250 * LB_MILLISECOND)
/* With less, the CPU ring holds under a second of stacks at the default settings. */
#define AMPLE_RING_MEMORY (8 * LB_MIB)

/* Spins until a sample of this thread lands in the ring. */
static bool gets_a_sample(const struct perf_event_mmap_page *control)
{
	uint64_t end = lb_read_clock(CLOCK_THREAD_CPUTIME_ID) + PROBE_CPU_TIME;

	while (lb_read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
		for (int spin = 0; spin < 100000; spin++)
			if (__atomic_load_n(&control->data_head, __ATOMIC_RELAXED))
				return true;
	return false;
}

static struct lb_error *sample_self(void)
{
	struct perf_event_attr attr = lb_perf_dummy();
	size_t size = 2 * getpagesize();

	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.sample_period = PROBE_PERIOD;
	attr.write_backward = true;

	LB_AUTOCLOSE int fd = lb_perf_event_open(&attr, 0, -1, -1);

	if (fd < 0)
		return lb_perf_refusal(errno, "anything");

	void *ring = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return lb_error_hint(lb_error_os(errno, "cannot map a ring for samples"),
				     "raise ulimit -l, or grant CAP_IPC_LOCK");

	bool works = gets_a_sample(ring) && ioctl(fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1UL) == 0;

	munmap(ring, size);
	return works ? NULL
		     : lb_error_new("the kernel accepts a CPU clock event, but it does not work");
}

static struct lb_check_result check_sampling(const struct lb_host_facts *host)
{
	struct lb_error *error = sample_self();

	return error ? lb_failed(LB_OFF, error) : lb_works("your own commands, with lookback run");
}

static struct lb_check_result check_kernel(const struct lb_host_facts *host)
{
	struct utsname system = {0};

	uname(&system);
	if (strverscmp(system.release, "5.15") < 0)
		return lb_limited("use Linux 5.15 or later", "Linux %s is too old", system.release);
	return lb_works("Linux %s on %s", system.release, system.machine);
}

static struct lb_check_result check_whole_host(const struct lb_host_facts *host)
{
	int failure = lb_try_event(lb_perf_dummy(), -1, -1);

	if (failure)
		return lb_failed(LB_OFF, lb_perf_refusal(failure, "the whole host"));
	return lb_works("record --all");
}

/* Hidden addresses read as zeroes. So do the first few on x86, which are per-CPU offsets. */
static bool kernel_shows_addresses(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	bool shown = false;
	char line[512];

	if (!symbols)
		return false;
	for (int i = 0; i < 64 && !shown && fgets(line, sizeof(line), symbols); i++)
		shown = strtoull(line, NULL, 16) != 0;
	fclose(symbols);
	return shown;
}

static struct lb_check_result check_kernel_stacks(const struct lb_host_facts *host)
{
	if (!host->abilities.kernel)
		return lb_failed(LB_OFF, lb_perf_refusal(EACCES, "time in the kernel"));
	if (!kernel_shows_addresses())
		return lb_limited(
			"sysctl kernel.kptr_restrict=1, and run as root or grant CAP_SYSLOG",
			"unnamed, as /proc/kallsyms shows no addresses");
	return lb_works("sampled and named");
}

static bool can_open_own_mapped_file(void)
{
	DIR *files = opendir("/proc/self/map_files");
	struct dirent *entry;

	if (!files)
		return false;
	while ((entry = readdir(files)) && entry->d_name[0] == '.')
		continue;

	LB_AUTOCLOSE int fd = entry ? openat(dirfd(files), entry->d_name, O_PATH | O_CLOEXEC) : -1;

	closedir(files);
	return fd >= 0;
}

static struct lb_error *try_parser(void)
{
	struct lb_parser_process *process;

	LB_TRY(lb_parser_process_new(&process));

	struct lb_error *error = lb_parser_process_start(process);

	lb_parser_process_drop(process);
	return error;
}

static struct lb_check_result check_binaries(const struct lb_host_facts *host)
{
	bool of_others = lb_has_capability(CAP_SYS_PTRACE);
	LB_OWNED(lb_error) refusal = try_parser();

	if (refusal)
		return lb_limited("as root, grant CAP_SETUID and CAP_SETGID; allow seccomp filters",
				  "no binary gets names: %s", refusal->message);
	if (of_others && can_open_own_mapped_file())
		return lb_works("any process's, even deleted ones");
	return lb_limited("run as root, or grant CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH and "
			  "CAP_CHECKPOINT_RESTORE",
			  "%s, and only by path",
			  of_others ? "any process's" : "only your own processes'");
}

static struct lb_check_result check_ring_memory(const struct lb_host_facts *host)
{
	struct rlimit locked = {0};
	int64_t free_kib = 0;

	getrlimit(RLIMIT_MEMLOCK, &locked);
	if (lb_has_capability(CAP_IPC_LOCK) || locked.rlim_cur == RLIM_INFINITY)
		return lb_works("no limit on locked memory");
	lb_read_number(AT_FDCWD, "/proc/sys/kernel/perf_event_mlock_kb", &free_kib);

	uint64_t each = free_kib * LB_KIB + locked.rlim_cur / lb_cpus_online();

	if (each >= AMPLE_RING_MEMORY)
		return lb_works("%s a CPU", lb_format_size(each).text);
	return lb_limited("raise ulimit -l, or grant CAP_IPC_LOCK",
			  "%s a CPU, so bursts may leave gaps", lb_format_size(each).text);
}

const struct lb_check lb_sampling_checks[] = {
	{"sampling", check_sampling},
	{"kernel", check_kernel},
	{"whole-host", check_whole_host, .needs_sampling = true},
	{"kernel-stacks", check_kernel_stacks, .needs_sampling = true},
	{"binaries", check_binaries},
	{"ring-memory", check_ring_memory},
	{0},
};
