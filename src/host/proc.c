#include "host/proc.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/collections/map.h"
#include "base/io/file.h"
#include "base/shortage.h"

#define PARENT_FIELD 4
#define FLAGS_FIELD 9
#define START_TIME_FIELD 22
#define STACK_START_FIELD 28
#define STATUS_LIMIT LB_MIB
#define STAT_SIZE 512
#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000

struct lb_proc_path lb_proc_path(pid_t tid, const char *entry)
{
	struct lb_proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", tid, entry);
	return path;
}

static bool list_numbers(const char *path, lb_pid_list *numbers)
{
	LB_CLEANUP(lb_closedir) DIR *directory = lb_watched(opendir(path));
	bool listed = directory;

	for (struct dirent *entry; listed && (entry = readdir(directory));) {
		pid_t number = strtol(entry->d_name, NULL, 10);

		listed = number <= 0 || lb_vector_push(numbers, number);
	}
	return listed;
}

bool lb_proc_list_processes(lb_pid_list *pids)
{
	return list_numbers("/proc", pids);
}

bool lb_proc_list_threads(pid_t pid, lb_pid_list *tids)
{
	return list_numbers(lb_proc_path(pid, "task").text, tids);
}

bool lb_proc_list_family(pid_t pid, lb_pid_list *pids)
{
	LB_CLEANUP(lb_vector_release) lb_pid_list all = {0};
	LB_CLEANUP(lb_map_release) struct lb_map parents = {0};

	if (!lb_proc_list_processes(&all))
		return false;
	lb_vector_for_each(each, &all) {
		int64_t parent;

		if (lb_proc_status_number(*each, "PPid", &parent) && parent > 0 &&
		    !lb_map_put(&parents, *each, parent))
			return false;
	}
	lb_vector_for_each(each, &all) {
		pid_t ancestor = *each;

		/* Counted, because ids reused while we read could make a circle. */
		for (size_t steps = 0; ancestor && ancestor != pid && steps < all.count; steps++)
			ancestor = lb_map_get(&parents, ancestor);
		if (ancestor == pid && !lb_vector_push(pids, *each))
			return false;
	}
	return true;
}

bool lb_proc_comm(pid_t tid, char comm[LB_COMM_SIZE])
{
	return lb_read_line(AT_FDCWD, lb_proc_path(tid, "comm").text, comm, LB_COMM_SIZE);
}

bool lb_proc_status_number(pid_t tid, const char *key, int64_t *number)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer status = {0};
	char label[64];
	size_t length = snprintf(label, sizeof(label), "\n%s:", key);

	if (!lb_read_file(AT_FDCWD, lb_proc_path(tid, "status").text, STATUS_LIMIT, &status))
		return false;

	const char *line = strstr(lb_buffer_text(&status), label);

	if (!line)
		return false;

	const char *last_tab = memrchr(line + length, '\t', strcspn(line + length, "\n"));

	*number = last_tab ? strtoll(last_tab, NULL, 10) : 0;
	return last_tab;
}

uint64_t lb_proc_namespace(pid_t tid, const char *kind)
{
	char entry[32], target[64];

	snprintf(entry, sizeof(entry), "ns/%s", kind);

	ssize_t length = readlink(lb_proc_path(tid, entry).text, target, sizeof(target) - 1);

	target[LB_MAX(length, 0)] = '\0';

	const char *bracket = strchr(target, '[');

	return bracket ? strtoull(bracket + 1, NULL, 10) : 0;
}

bool lb_proc_thread_exists(pid_t pid, pid_t tid)
{
	return tgkill(pid, tid, 0) == 0 || errno == EPERM;
}

/* The end of the name in /proc/TID/stat, which may hold any character. NULL on failure. */
static const char *read_stat(pid_t tid, char line[STAT_SIZE])
{
	return tid && lb_read_line(AT_FDCWD, lb_proc_path(tid, "stat").text, line, STAT_SIZE)
		       ? strrchr(line, ')')
		       : NULL;
}

char lb_proc_state(pid_t tid)
{
	char line[STAT_SIZE];
	const char *name_end = read_stat(tid, line);

	return name_end && name_end[1] ? name_end[2] : 0;
}

bool lb_proc_start_time(int proc_fd, uint64_t *started)
{
	char line[1024];
	/* The second field is the command's name in brackets, and may hold anything. */
	const char *field =
		lb_read_line(proc_fd, "stat", line, sizeof(line)) ? strrchr(line, ')') : NULL;

	for (int number = 2; field && number < START_TIME_FIELD; number++)
		field = strchr(field + 1, ' ');
	if (!field)
		return false;

	uint64_t since_boot = strtoull(field, NULL, 10) * (LB_SECOND / sysconf(_SC_CLK_TCK));
	/* In this order, being preempted in between can only make the process seem older. */
	uint64_t now = lb_now();
	uint64_t age = lb_sub_or_zero(lb_read_clock(CLOCK_BOOTTIME), since_boot);

	*started = lb_sub_or_zero(now, age);
	return true;
}

static uint64_t stat_field(const char *name_end, int wanted)
{
	for (int number = 2; name_end && number < wanted; number++)
		name_end = strchr(name_end + 1, ' ');
	return name_end ? strtoull(name_end, NULL, 10) : 0;
}

pid_t lb_proc_forked_from(pid_t pid)
{
	char line[STAT_SIZE];
	const char *fields = read_stat(pid, line);
	pid_t parent = stat_field(fields, PARENT_FIELD);
	uint64_t stack = stat_field(fields, STACK_START_FIELD);

	/* An orphan has another parent, and a parent may have made an exec. */
	return stat_field(fields, FLAGS_FIELD) & PF_FORKNOEXEC && stack &&
			       stat_field(read_stat(parent, line), STACK_START_FIELD) == stack
		       ? parent
		       : 0;
}

bool lb_proc_is_kernel_thread(pid_t tid)
{
	char line[STAT_SIZE];

	return stat_field(read_stat(tid, line), FLAGS_FIELD) & PF_KTHREAD;
}

bool lb_has_capability(int capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH" */
bool lb_proc_parse_mapping(char *line, struct lb_mmap_record *mapping)
{
	char *at = line;

	*mapping = (struct lb_mmap_record){.start = strtoull(at, &at, 16)};
	if (*at != '-')
		return false;
	mapping->length = strtoull(at + 1, &at, 16) - mapping->start;
	if (strnlen(at, 6) < 6)
		return false;
	mapping->executable = at[3] == 'x';
	mapping->flags = at[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
	mapping->file_offset = strtoull(at + 5, &at, 16);
	mapping->major = strtoul(at, &at, 16);
	if (*at != ':')
		return false;
	mapping->minor = strtoul(at + 1, &at, 16);
	mapping->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	at[strcspn(at, "\n")] = '\0';
	mapping->path = *at ? at : "//anon";
	return true;
}

size_t lb_proc_each_mapping(pid_t tid, void (*visit)(void *context, struct lb_mmap_record *mapping),
			    void *context)
{
	FILE *maps = lb_watched(fopen(lb_proc_path(tid, "maps").text, "re"));
	LB_AUTOFREE char *line = NULL;
	size_t capacity = 0, count = 0;
	struct lb_mmap_record mapping;

	if (!maps)
		return 0;
	for (; getline(&line, &capacity, maps) > 0 && lb_proc_parse_mapping(line, &mapping);
	     count++)
		visit(context, &mapping);
	fclose(maps);
	return count;
}
