/* lifecycle SCENE [ARGUMENT...]: the changes that a process can go through while it is recorded. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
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

/* More process records than a ring holds. */
static void flood_with_mappings(void)
{
	for (int i = 0; i < 40000; i++)
		munmap(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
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
	} else if (strcmp(argv[1], "orphan") == 0) {
		pthread_create(&thread, NULL, outlive_main, (void *)pthread_self());
		pthread_exit(NULL);
	} else if (strcmp(argv[1], "thread-exec") == 0) {
		pthread_create(&thread, NULL, exec_from_thread, NULL);
		pause();
	} else if (strcmp(argv[1], "flood") == 0) {
		in_parent();
		getchar();
		flood_with_mappings();
		execv(arguments[0], arguments);
	}
	return 0;
}
