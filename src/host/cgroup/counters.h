/* A cgroup's counters and their files, which are read every second. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LB_CGROUP_TEXT_SIZE 1024

enum lb_cgroup_stat {
	LB_STAT_CPU_USAGE,
	LB_STAT_CPU_PERIODS,
	LB_STAT_CPU_THROTTLED_PERIODS,
	LB_STAT_CPU_THROTTLED,
	LB_STAT_MEMORY_BYTES,
	LB_STAT_MEMORY_LIMIT,
	LB_STAT_MEMORY_ANON,
	LB_STAT_MEMORY_FILE,
	LB_STAT_MEMORY_SHARED,
	LB_STAT_MEMORY_OOM_KILLS,
	LB_STAT_CPU_PRESSURE_SOME,
	LB_STAT_CPU_PRESSURE_FULL,
	LB_STAT_MEMORY_PRESSURE_SOME,
	LB_STAT_MEMORY_PRESSURE_FULL,
	LB_STAT_IO_PRESSURE_SOME,
	LB_STAT_IO_PRESSURE_FULL,
	LB_STAT_IO_READ,
	LB_STAT_IO_WRITE,
	LB_STAT_NET_RETRANSMITS,
	LB_STAT_NET_LISTEN_OVERFLOWS,
	LB_STAT_COUNT
};

/* These can change while a container sleeps. */
#define LB_MEMORY_LEVELS ((1u << LB_STAT_MEMORY_OOM_KILLS) - (1u << LB_STAT_MEMORY_BYTES))

/* BPF counts these, where it can. */
#define LB_FIRST_IO_STAT LB_STAT_IO_READ
#define LB_IO_STAT_COUNT 4
#define LB_DISK_STATS (1u << LB_STAT_IO_READ | 1u << LB_STAT_IO_WRITE)
#define LB_NETWORK_STATS (1u << LB_STAT_NET_RETRANSMITS | 1u << LB_STAT_NET_LISTEN_OVERFLOWS)

/* "cpu.usage_ns", and so on. */
extern const char *const lb_cgroup_stat_names[LB_STAT_COUNT];

struct lb_cgroup_values {
	uint32_t present; /* a bit for each stat */
	uint64_t of[LB_STAT_COUNT];
};

/* The number that ends the first line which starts with `start`, times `scale`. */
struct lb_cgroup_key {
	const char *start; /* NULL ends a list */
	enum lb_cgroup_stat stat;
	uint64_t scale;
};

/* Of either version. */
extern const struct lb_cgroup_key lb_cpu_stat_keys[];

/* From its start. False for an `fd` of -1, and once the cgroup has been removed. */
bool lb_cgroup_file_read(int fd, char text[LB_CGROUP_TEXT_SIZE]);
/* Opening a file costs five times as much as reading it, but others need descriptors more. */
bool lb_cgroup_file_may_stay_open(int fd);
/* Puts it among `values`, if `text` has it. */
bool lb_cgroup_take(struct lb_cgroup_values *values, const struct lb_cgroup_key *key,
		    const char *text);
