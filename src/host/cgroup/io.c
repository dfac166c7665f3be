#include "host/cgroup/io.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/major.h>
#include <stdio.h>

#include "base/io/file.h"
#include "base/shortage.h"

#define MAX_STAT_SIZE LB_MIB
#define EAGER_READS 4
#define READS_BETWEEN_SEARCHES 16

/* The kernel counts a request again at each device beneath, so only the lowest are added up. */
static bool is_stacked(unsigned major, unsigned minor)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/slaves", major, minor);

	LB_CLEANUP(lb_closedir) DIR *listing = opendir(path);

	for (struct dirent *entry; listing && (entry = readdir(listing));)
		if (entry->d_name[0] != '.')
			return true;
	return major == LOOP_MAJOR;
}

static void add_line(const char *line, struct lb_cgroup_values *values)
{
	uint64_t read, written = 0;
	unsigned major, minor;

	if ((sscanf(line, "%u:%u rbytes=%" SCNu64 " wbytes=%" SCNu64, &major, &minor, &read,
		    &written) == 4 ||
	     sscanf(line, "%u:%u Read %" SCNu64, &major, &minor, &read) == 3) &&
	    !is_stacked(major, minor)) {
		values->of[LB_STAT_IO_READ] += read;
		values->of[LB_STAT_IO_WRITE] += written;
	}
}

void lb_cgroup_io_read(struct lb_cgroup_io *io, const struct lb_cgroups *cgroups,
		       struct lb_shared_cgroups *shared, const char *root,
		       struct lb_cgroup_values *values)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};
	bool is_v1 = lb_cgroups_on_v1(cgroups, "blkio");
	const char *controller = is_v1 ? "blkio" : NULL;
	bool searches = io->reads < EAGER_READS || io->reads % READS_BETWEEN_SEARCHES == 0;
	char path[PATH_MAX];

	io->reads++;
	if (!io->path && searches && strcmp(root, "/") != 0 &&
	    lb_cgroups_find_counterpart(cgroups, root, controller, shared, path, sizeof(path)))
		io->path = lb_watched(strdup(path));

	LB_AUTOCLOSE int fd =
		io->path ? lb_cgroups_open_directory(cgroups, controller, io->path) : -1;

	if (fd < 0 ||
	    !lb_read_file(fd, is_v1 ? "blkio.throttle.io_service_bytes_recursive" : "io.stat",
			  MAX_STAT_SIZE, &text))
		return;
	values->of[LB_STAT_IO_READ] = values->of[LB_STAT_IO_WRITE] = 0;
	for (const char *line = lb_buffer_text(&text); *line; line += *line == '\n') {
		add_line(line, values);
		line = strchrnul(line, '\n');
	}
	values->present |= is_v1 ? 1u << LB_STAT_IO_READ : LB_DISK_STATS;
}

void lb_cgroup_io_release(struct lb_cgroup_io *io)
{
	free(LB_STEAL(io->path));
}
