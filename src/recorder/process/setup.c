#include "recorder/process/setup.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io/file.h"

#define SHORTEST_SLICE (100 * LB_MICROSECOND)
/* The kernel's usual ceiling. Each perf event takes about 2 KiB of its memory. */
#define ENOUGH_DESCRIPTORS (1 << 20)

/* The first version of the kernel's struct sched_attr, which libc does not declare. */
struct scheduling {
	uint32_t size;
	uint32_t policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime;
	uint64_t deadline;
	uint64_t period;
};

/*
 * From Linux 6.12, a task that asks for a short slice runs sooner after waking, and gets no more
 * CPU for it. That is what catching a short-lived process on a busy host needs.
 */
static void ask_for_prompt_wakeups(void)
{
	struct scheduling scheduling;

	if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof(scheduling), 0) < 0 ||
	    scheduling.policy != SCHED_OTHER)
		return;
	scheduling.runtime = SHORTEST_SLICE;
	syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

/* One descriptor is held for each mapped binary, and one for each event on each CPU. */
static void allow_many_descriptors(void)
{
	struct rlimit limit, enough = {ENOUGH_DESCRIPTORS, ENOUGH_DESCRIPTORS};

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	/* Raising the hard limit takes CAP_SYS_RESOURCE. */
	if (limit.rlim_max >= ENOUGH_DESCRIPTORS || setrlimit(RLIMIT_NOFILE, &enough) < 0)
		setrlimit(RLIMIT_NOFILE, &limit);
}

/* Our memory holds other processes' stacks. */
static void keep_memory_out_of_core_dumps(void)
{
	LB_AUTOCLOSE int fd = open("/proc/self/coredump_filter", O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		lb_write_all(fd, "0", 1);
}

void lb_prepare_process(void)
{
	ask_for_prompt_wakeups();
	allow_many_descriptors();
	keep_memory_out_of_core_dumps();
	/* A closed terminal, or a limit on file sizes, is an error to report and go on from. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* Left to adapt, malloc would keep the space of every large buffer that we ever freed. */
	mallopt(M_MMAP_THRESHOLD, 256 * LB_KIB);
	mallopt(M_ARENA_MAX, 1);
}
