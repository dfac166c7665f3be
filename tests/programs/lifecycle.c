/* lifecycle SCENE [ARGUMENT...]: the changes that a process can go through while it is recorded. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

#define WORKER(name)                                                                               \
	DISTINCT static void name(void)                                                            \
	{                                                                                          \
		spin_ms(60);                                                                       \
	}
WORKER(in_parent)
WORKER(in_child)
WORKER(before_rename)
WORKER(after_rename)
WORKER(after_main_exit)

static char **arguments;

static void run_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*run)(void) = library ? (void (*)(void))dlsym(library, "plugin_run") : NULL;

	if (!run)
		exit(1);
	printf("%p\n", (void *)run);
	run();
	dlclose(library);
}

static void *do_nothing(void *unused)
{
	return NULL;
}

static void *rename_self(void *unused)
{
	before_rename();
	prctl(PR_SET_NAME, "renamed");
	after_rename();
	return NULL;
}

static void *outlive_main(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	after_main_exit();
	run_plugin(arguments[0]);
	exit(0);
}

static void *exec_from_thread(void *unused)
{
	in_child();
	execv(arguments[0], arguments);
	exit(1);
}

/* More process records than a ring holds, each unlike the one before. */
static void flood_with_mappings(void)
{
	for (long i = 0; i < 10000 * sysconf(_SC_NPROCESSORS_ONLN) + 20000; i++) {
		size_t size = (1 + i % 2) << 16;

		munmap(mmap(NULL, size, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
	}
}

/* It refers to nothing, so it runs at any address. */
DISTINCT static void made_executable(void)
{
	for (volatile long i = 0; i < 100000; i++)
		;
}

/* Runs a second copy of our own code, which was mapped as data, among many other mappings. */
static void protect_a_copy(void)
{
	extern char __executable_start;
	size_t offset = (char *)made_executable - &__executable_start, page = getpagesize();
	int fd = open("/proc/self/exe", O_RDONLY);
	char *copy = NULL;

	for (int i = 0; i < 600; i++) {
		char *mapped = mmap(NULL, offset + page, PROT_READ, MAP_PRIVATE, fd, 0);

		copy = i == 300 ? mapped : copy;
	}
	if (mprotect(copy, offset + page, PROT_READ | PROT_EXEC) < 0)
		exit(1);
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		((void (*)(void))(copy + offset))();
}

static void unmount_when_free(const char *path)
{
	for (int tries = 0; umount(path) < 0; tries++) {
		if (tries == 600)
			exit(1);
		usleep(50000);
	}
}

int main(int argc, char **argv)
{
	pthread_t thread;

	arguments = argv + 2;
	if (strcmp(argv[1], "fork") == 0) {
		if (fork() == 0) {
			in_child();
			execv(arguments[0], arguments);
		}
		in_parent();
		wait(NULL);
	} else if (strcmp(argv[1], "plugins") == 0) {
		for (char **path = arguments; *path; path++)
			run_plugin(*path);
	} else if (strcmp(argv[1], "unload") == 0) {
		run_plugin(arguments[0]);
		unmount_when_free(arguments[1]);
	} else if (strcmp(argv[1], "rename") == 0) {
		pthread_create(&thread, NULL, rename_self, NULL);
		pthread_join(thread, NULL);
	} else if (strcmp(argv[1], "brief-threads") == 0) {
		for (int i = 0; i < 2000 && !pthread_create(&thread, NULL, do_nothing, NULL); i++)
			pthread_join(thread, NULL);
	} else if (strcmp(argv[1], "orphan") == 0) {
		pthread_create(&thread, NULL, outlive_main, (void *)pthread_self());
		pthread_exit(NULL);
	} else if (strcmp(argv[1], "thread-exec") == 0) {
		pthread_create(&thread, NULL, exec_from_thread, NULL);
		pause();
	} else if (strcmp(argv[1], "unshare") == 0) {
		in_parent();
		if (unshare(CLONE_NEWCGROUP) < 0)
			return 1;
		in_child();
	} else if (strcmp(argv[1], "unshare-and-sleep") == 0) {
		getchar();
		return unshare(CLONE_NEWCGROUP) < 0 || pause();
	} else if (strcmp(argv[1], "protect") == 0) {
		protect_a_copy();
	} else if (strcmp(argv[1], "flood") == 0) {
		in_parent();
		getchar();
		flood_with_mappings();
		execv(arguments[0], arguments);
	}
	return 0;
}
