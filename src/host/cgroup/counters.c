#include "host/cgroup/counters.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

/* Each open file takes a page of the kernel's memory. */
#define MOST_DESCRIPTORS 16384

const char *const lb_cgroup_stat_names[LB_STAT_COUNT] = {
	[LB_STAT_CPU_USAGE] = "cpu.usage_ns",
	[LB_STAT_CPU_PERIODS] = "cpu.periods",
	[LB_STAT_CPU_THROTTLED_PERIODS] = "cpu.throttled_periods",
	[LB_STAT_CPU_THROTTLED] = "cpu.throttled_ns",
	[LB_STAT_MEMORY_BYTES] = "memory.bytes",
	[LB_STAT_MEMORY_LIMIT] = "memory.limit",
	[LB_STAT_MEMORY_ANON] = "memory.anon",
	[LB_STAT_MEMORY_FILE] = "memory.file",
	[LB_STAT_MEMORY_SHARED] = "memory.shared",
	[LB_STAT_MEMORY_OOM_KILLS] = "memory.oom_kills",
	[LB_STAT_CPU_PRESSURE_SOME] = "pressure.cpu.some_ns",
	[LB_STAT_CPU_PRESSURE_FULL] = "pressure.cpu.full_ns",
	[LB_STAT_MEMORY_PRESSURE_SOME] = "pressure.memory.some_ns",
	[LB_STAT_MEMORY_PRESSURE_FULL] = "pressure.memory.full_ns",
	[LB_STAT_IO_PRESSURE_SOME] = "pressure.io.some_ns",
	[LB_STAT_IO_PRESSURE_FULL] = "pressure.io.full_ns",
	[LB_STAT_IO_READ] = "io.read_bytes",
	[LB_STAT_IO_WRITE] = "io.write_bytes",
	[LB_STAT_NET_RETRANSMITS] = "net.retransmits",
	[LB_STAT_NET_LISTEN_OVERFLOWS] = "net.listen_overflows",
};

const struct lb_cgroup_key lb_cpu_stat_keys[] = {
	{"usage_usec ", LB_STAT_CPU_USAGE, LB_MICROSECOND},
	{"nr_periods ", LB_STAT_CPU_PERIODS, 1},
	{"nr_throttled ", LB_STAT_CPU_THROTTLED_PERIODS, 1},
	{"throttled_usec ", LB_STAT_CPU_THROTTLED, LB_MICROSECOND},
	{"throttled_time ", LB_STAT_CPU_THROTTLED, 1},
	{0},
};

bool lb_cgroup_file_read(int fd, char text[LB_CGROUP_TEXT_SIZE])
{
	ssize_t length = fd < 0 ? -1 : pread(fd, text, LB_CGROUP_TEXT_SIZE - 1, 0);

	if (length >= 0)
		text[length] = '\0';
	return length >= 0;
}

/* A new descriptor is the lowest that is free, so this leaves half of them. */
bool lb_cgroup_file_may_stay_open(int fd)
{
	struct rlimit limit;

	return fd < MOST_DESCRIPTORS && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	       (rlim_t)fd < limit.rlim_cur / 2;
}

bool lb_cgroup_take(struct lb_cgroup_values *values, const struct lb_cgroup_key *key,
		    const char *text)
{
	while (!lb_starts_with(text, key->start)) {
		text = strchr(text, '\n');
		if (!text)
			return false;
		text++;
	}

	const char *end = strchrnul(text, '\n'), *digits = end;

	while (digits > text && digits[-1] >= '0' && digits[-1] <= '9')
		digits--;
	if (digits == end)
		return false;
	values->of[key->stat] = strtoull(digits, NULL, 10) * key->scale;
	values->present |= 1u << key->stat;
	return true;
}
