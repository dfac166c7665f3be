/*
 * churn PROCESSES [CGROUP CONTAINERS]: starts that many short processes, then that many short
 * containers under CGROUP, each with a cgroup, namespaces and a file system of its own.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/io/file.h"

static void become_container(const char *cgroup)
{
	char path[4200];

	snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);

	LB_AUTOCLOSE int procs = open(path, O_WRONLY | O_CLOEXEC);
	LB_AUTOCLOSE int program = open("/bin/true", O_RDONLY | O_CLOEXEC);

	if (!lb_write_all(procs, "0", 1) || unshare(CLONE_NEWCGROUP | CLONE_NEWNS) < 0 ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("tmpfs", "/mnt", "tmpfs", 0, NULL) < 0)
		_exit(1);

	LB_AUTOCLOSE int copy = open("/mnt/true", O_WRONLY | O_CREAT | O_CLOEXEC, 0700);

	lb_copy_file(program, copy);
}

static void run_one(const char *cgroup)
{
	int status = 1;

	if (fork() == 0) {
		if (cgroup)
			become_container(cgroup);
		execl(cgroup ? "/mnt/true" : "/bin/true", "true", NULL);
		_exit(1);
	}
	if (wait(&status) < 0 || status) {
		fprintf(stderr, "churn: a process failed\n");
		exit(1);
	}
}

int main(int argc, char **argv)
{
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
		run_one(NULL);
	for (long left = argc > 3 ? strtol(argv[3], NULL, 10) : 0; left > 0; left--) {
		char cgroup[4096];

		snprintf(cgroup, sizeof(cgroup), "%s/job-%d-%ld", argv[2], getpid(), left);
		mkdir(cgroup, 0755);
		run_one(cgroup);
		rmdir(cgroup);
	}
	return 0;
}
