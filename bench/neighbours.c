/*
 * neighbours ROLE CGROUP N: the tenants of floods.py. CGROUP is the directory of its own.
 *
 * `quiet` does a little of everything for N rounds, prints how much, and waits to be killed. Every
 * other role is one of N floods, and goes on until it is killed.
 */
#include <fcntl.h>
#include <lookback/marks.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../tests/programs/languages/jit.h"

#define PAGES_A_ROUND 4
#define ROUNDS_A_CRASH 16
#define REGION_SIZE (8 << 20)
#define DEPTH 400
/* More than the recorder has slots for. */
#define CROWD 300

static const char *cgroup;
static long number;
static size_t page;

static void check(int ok)
{
	if (!ok) {
		perror("neighbours");
		exit(1);
	}
}

static char *map(size_t size, int protection, int flags)
{
	char *pages = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	check(pages != MAP_FAILED);
	return pages;
}

/* In a /tmp of its own, which goes with the process. */
static char *start_jit(long other_functions)
{
	char path[64], *code;

	check(!unshare(CLONE_NEWNS) && !mount("", "/", "", MS_REC | MS_PRIVATE, NULL) &&
	      !mount("tmpfs", "/tmp", "tmpfs", 0, NULL) && (code = generate_loop()));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *file = fopen(path, "w");

	check(file != NULL);
	for (long i = 0; i < other_functions; i++)
		fprintf(file, "%lx 40 handler%ld /srv/app/lib/module%ld.js\n",
			ADDRESS + SIZE + 64 * i, i, i / 20);
	fprintf(file, "%x %x compiled\n", ADDRESS, SIZE);
	check(!fclose(file));
	return code;
}

static void start_nested(const char *name)
{
	char path[4096];

	if (fork())
		return;
	snprintf(path, sizeof(path), "%s/%s", cgroup, name);
	check(!mkdir(path, 0755) && !chdir(path) &&
	      write(open("cgroup.procs", O_WRONLY), "0", 1) == 1 && !unshare(CLONE_NEWCGROUP));
	/* Without fentry, a container has counters only from its first record or sample. */
	prctl(PR_SET_NAME, name);
	pause();
}

static void crash_a_child(void)
{
	if (!fork()) {
		prctl(PR_SET_DUMPABLE, 0);
		raise(SIGSEGV);
	}
	wait(NULL);
}

static DISTINCT void quiet_work(void)
{
	spin_ms(3);
}

static DISTINCT void quiet_touch(char *pages)
{
	for (size_t i = 0; i < PAGES_A_ROUND; i++)
		((volatile char *)pages)[i * page] = 1;
}

/* False if it was preempted, and so may have spent the time waiting for a CPU instead. */
static DISTINCT int quiet_sleep(void)
{
	struct rusage before, after;

	getrusage(RUSAGE_THREAD, &before);
	usleep(30000);
	getrusage(RUSAGE_THREAD, &after);
	return after.ru_nvcsw > before.ru_nvcsw && after.ru_nivcsw == before.ru_nivcsw;
}

static void quiet(void)
{
	size_t size = PAGES_A_ROUND * page;
	char *code = start_jit(5000), *pages = map(size, PROT_READ | PROT_WRITE, 0);
	long sleeps = 0, crashes = 0;

	start_nested("inner");
	map(REGION_SIZE, PROT_READ | PROT_WRITE, MAP_POPULATE);
	for (long round = 0; round < number; round++) {
		lookback_mark("quiet", round);
		quiet_work();
		run_loop(code, 3);
		madvise(pages, size, MADV_DONTNEED);
		quiet_touch(pages);
		sleeps += quiet_sleep();
		if (round % ROUNDS_A_CRASH == 0) {
			crash_a_child();
			crashes++;
		}
	}
	printf("{\"cpu\": %f, \"wait\": %ld, \"fault\": %ld, \"mark\": %ld, \"event\": %ld}\n",
	       thread_cpu_ms() / 1000, sleeps, number * PAGES_A_ROUND, number, crashes);
	fflush(stdout);
}

/* Each call takes a path of its own among eight functions, as a tree-walking interpreter's do. */
typedef void step(int depth, void (*leaf)(void));
static step *const steps[8];
static __thread unsigned seed;

#define STEP(name)                                                                                 \
	static DISTINCT void name(int depth, void (*leaf)(void))                                   \
	{                                                                                          \
		if (depth)                                                                         \
			steps[rand_r(&seed) >> 8 & 7](depth - 1, leaf);                            \
		else                                                                               \
			leaf();                                                                    \
		__asm__ volatile("/* " #name " */");                                               \
	}
/* clang-format off */
STEP(a) STEP(b) STEP(c) STEP(d) STEP(e) STEP(f) STEP(g) STEP(h)
static step *const steps[8] = {a, b, c, d, e, f, g, h};
/* clang-format on */

static void *descend_for_ever(void *leaf)
{
	for (seed = gettid();;)
		a(DEPTH, leaf);
	return NULL;
}

static void nap(void)
{
	usleep(50000);
}

static void spin(void)
{
	spin_ms(0.2);
}

static void waits(void)
{
	for (int i = 0; i < 12; i++)
		check(!pthread_create(&(pthread_t){0}, NULL, descend_for_ever, nap));
}

static void cpu(void)
{
	descend_for_ever(spin);
}

static void faults(void)
{
	for (char *pages = map(256 * page, PROT_READ | PROT_WRITE, 0);;) {
		for (size_t i = 0; i < 256; i++)
			((volatile char *)pages)[i * page] = 1;
		madvise(pages, 256 * page, MADV_DONTNEED);
	}
}

static void marks(void)
{
	for (;;) {
		for (int i = 0; i < 5000; i++)
			lookback_mark("flood", random());
		usleep(20000);
	}
}

static void crashes(void)
{
	for (;;)
		crash_a_child();
}

static void mappings(void)
{
	for (int fd = open("/proc/self/exe", O_RDONLY);;)
		munmap(mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), page);
}

/* Pages that cannot be merged into one mapping, and take long to list. */
static void regions(void)
{
	for (int i = 0; i < 30000; i++)
		map(page, i % 2 ? PROT_READ : PROT_NONE, 0);
	map(2 * REGION_SIZE, PROT_READ | PROT_WRITE, MAP_POPULATE);
}

/* A prefork server whose workers each have an executable page, and no perf map. */
static void jit_workers(void)
{
	for (int i = 0; i <= CROWD / number; i++) {
		if (!fork()) {
			map(page, PROT_READ | PROT_WRITE | PROT_EXEC, 0);
			return;
		}
	}
}

static void jit_maps(void)
{
	for (int i = 1; i < 30 / number && fork(); i++) {
	}
	for (char *code = start_jit(12000);; usleep(100000))
		run_loop(code, 1);
}

static void cgroups(void)
{
	for (int i = 0; i <= 4 * CROWD / number; i++) {
		char name[32];

		snprintf(name, sizeof(name), "nested%d", i);
		start_nested(name);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} roles[] = {{"quiet", quiet},	     {"cpu", cpu},	   {"waits", waits},
		     {"faults", faults},     {"marks", marks},	   {"crashes", crashes},
		     {"mappings", mappings}, {"regions", regions}, {"jit-workers", jit_workers},
		     {"jit-maps", jit_maps}, {"cgroups", cgroups}};

	for (size_t i = 0; argc == 4 && i < sizeof(roles) / sizeof(*roles); i++) {
		if (strcmp(argv[1], roles[i].name) == 0) {
			cgroup = argv[2];
			number = strtol(argv[3], NULL, 10);
			page = getpagesize();
			roles[i].run();
			return pause();
		}
	}
	fprintf(stderr, "usage: neighbours ROLE CGROUP N\n");
	return 2;
}
