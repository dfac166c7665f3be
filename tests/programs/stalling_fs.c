/*
 * stalling_fs SOURCE MOUNT GATE: shows SOURCE at MOUNT through FUSE. While the file GATE reads
 * "PID open" or "PID stat", it leaves that process's requests of that kind unanswered, and adds a
 * line to GATE.log for each. Others are served as usual.
 */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int source;
static const char *gate;

static bool is_held(const char *request)
{
	char line[32] = "", task[64], *held;
	int fd = open(gate, O_RDONLY);

	if (fd < 0)
		return false;

	bool has_line = read(fd, line, sizeof(line) - 1) > 0;
	long pid = strtol(line, &held, 10);

	close(fd);
	snprintf(task, sizeof(task), "/proc/%ld/task/%d", pid, fuse_get_context()->pid);
	return has_line && strstr(held, request) && access(task, F_OK) == 0;
}

static void pass_gate(const char *request, const char *path)
{
	char log_path[PATH_MAX];

	if (!is_held(request))
		return;
	snprintf(log_path, sizeof(log_path), "%s.log", gate);

	int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND, 0600);

	dprintf(log, "%s\n", path);
	close(log);
	while (is_held(request))
		usleep(10000);
}

static int get_status(const char *path, struct stat *status, struct fuse_file_info *file)
{
	pass_gate("stat", path);
	return fstatat(source, path + 1, status, AT_EMPTY_PATH) < 0 ? -errno : 0;
}

static int open_file(const char *path, struct fuse_file_info *file)
{
	pass_gate("open", path);
	return 0;
}

static int read_file(const char *path, char *bytes, size_t size, off_t offset,
		     struct fuse_file_info *file)
{
	int fd = openat(source, path + 1, O_RDONLY);
	ssize_t got = pread(fd, bytes, size, offset);

	close(fd);
	return got < 0 ? -EIO : (int)got;
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.getattr = get_status, .open = open_file, .read = read_file};
	char options[] = "-oentry_timeout=0,attr_timeout=0,max_threads=64";

	if (argc != 4)
		return 2;
	source = open(argv[1], O_PATH);
	gate = argv[3];
	return fuse_main(4, ((char *[]){argv[0], "-f", options, argv[2], NULL}), &operations, NULL);
}
