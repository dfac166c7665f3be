#include "tenants.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/io/file.h"

static bool map_code(const struct program *program)
{
	lb_vector_for_each(code, &program->code) {
		LB_AUTOCLOSE int fd = open(code->path, O_RDONLY | O_CLOEXEC);

		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		if (mmap((void *)code->start, code->length, PROT_READ | PROT_EXEC,
			 MAP_PRIVATE | MAP_FIXED_NOREPLACE, fd,
			 (off_t)code->file_offset) == MAP_FAILED &&
		    errno != EEXIST)
			return false;
	}
	return true;
}

static _Noreturn void live(const struct tape *tape, const struct program *program, int ready_fd)
{
	bool ready = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && unshare(CLONE_NEWCGROUP) == 0 &&
		     prctl(PR_SET_NAME, program->name) == 0 && map_code(program);

	unmap_tape(tape);
	if (!lb_write_all(ready_fd, &ready, sizeof(ready)) || !ready)
		_exit(1);
	for (;;)
		sleep(1);
}

/* As fork(), but into a cgroup: moving there afterwards takes milliseconds. */
static pid_t fork_into(int cgroup_fd)
{
	struct clone_args arguments = {
		.flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = cgroup_fd};

	return (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
}

static struct lb_error *start_tenant(const struct tape *tape, const char *path, const int ready[2],
				     struct tenant *tenant)
{
	LB_AUTOCLOSE int fd = mkdir(path, 0755) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	struct stat status;
	bool is_ready = false;

	if (fd < 0 || fstat(fd, &status) < 0 || (tenant->pid = fork_into(fd)) < 0)
		return lb_error_os(errno, "cannot start a process in %s", path);
	if (!tenant->pid)
		live(tape, tenant->program, ready[1]);
	tenant->cgroup_id = status.st_ino;
	return read(ready[0], &is_ready, sizeof(is_ready)) > 0 && is_ready
		       ? NULL
		       : lb_error_new("cannot stand in for %s", tenant->program->name);
}

struct lb_error *start_tenants(const struct tape *tape, const char *directory, size_t count,
			       tenant_list *tenants)
{
	struct lb_error *error = NULL;
	int ready[2];

	if (!lb_vector_extend(tenants, count) || pipe(ready) < 0)
		return lb_error_no_memory();
	for (size_t i = 0; i < count && !error; i++) {
		struct tenant *tenant = &tenants->items[i];
		char path[4096];

		tenant->program = &tape->programs.items[i % tape->programs.count];
		snprintf(path, sizeof(path), "%s/%s-%zu", directory, tenant->program->name, i);
		error = start_tenant(tape, path, ready, tenant);
	}
	close(ready[0]);
	close(ready[1]);
	return error;
}
