#include "host/cgroup/file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"

/* Each open file takes a page of the kernel's memory. */
#define MOST_DESCRIPTORS 16384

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

bool lb_cgroup_find_number(const char *text, const char *start, uint64_t *number)
{
	while (!lb_starts_with(text, start)) {
		text = strchr(text, '\n');
		if (!text)
			return false;
		text++;
	}

	const char *end = strchrnul(text, '\n'), *digits = end;

	while (digits > text && digits[-1] >= '0' && digits[-1] <= '9')
		digits--;
	*number = strtoull(digits, NULL, 10);
	return digits < end;
}
