#include "host/cpus.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io/file.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu"

unsigned lb_cpu_limit(void)
{
	char list[256];

	if (!lb_read_line(AT_FDCWD, CPU_DIRECTORY "/possible", list, sizeof(list)))
		return sysconf(_SC_NPROCESSORS_CONF);

	/* "0-3,8-11" */
	const char *last = list + strlen(list);

	while (last > list && !strchr(",-", last[-1]))
		last--;
	return strtoul(last, NULL, 10) + 1;
}

unsigned lb_cpus_online(void)
{
	long count = sysconf(_SC_NPROCESSORS_ONLN);

	return LB_MAX(count, 1);
}

/*
 * Going offline kills a CPU's perf events without a word, and it may be back before we look. But
 * the kernel removes its topology directory too, and makes a new one, with a new inode.
 */
uint64_t lb_cpu_incarnation(unsigned cpu)
{
	char path[64];
	struct stat status;

	snprintf(path, sizeof(path), CPU_DIRECTORY "/cpu%u/topology", cpu);
	if (stat(path, &status) == 0)
		return status.st_ino;
	/* Without sysfs, let perf_event_open() tell. */
	return access(CPU_DIRECTORY "/online", F_OK) < 0;
}
