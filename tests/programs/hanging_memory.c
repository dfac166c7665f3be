/*
 * A library to preload. While the file $HANG_GATE exists, a read of the memory of a process that is
 * called "stuck" does not return, as if its page were on a file system that hangs.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_stuck(int fd)
{
	char path[64], link[64] = "", name[16] = "", last = 0;
	int pid;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (readlink(path, link, sizeof(link) - 1) < 0 ||
	    sscanf(link, "/proc/%d/task/%*d/me%c", &pid, &last) != 2)
		return 0;
	snprintf(path, sizeof(path), "/proc/%d/comm", pid);

	int comm = open(path, O_RDONLY);
	int matches = read(comm, name, sizeof(name) - 1) > 0 && !strcmp(name, "stuck\n");

	close(comm);
	return matches;
}

ssize_t pread64(int fd, void *bytes, size_t size, off64_t offset)
{
	const char *gate = getenv("HANG_GATE");

	while (gate && access(gate, F_OK) == 0 && is_stuck(fd))
		usleep(10000);
	return syscall(SYS_pread64, fd, bytes, size, offset);
}

ssize_t __pread64_chk(int fd, void *bytes, size_t size, off64_t offset, size_t room)
{
	return pread64(fd, bytes, size, offset);
}
