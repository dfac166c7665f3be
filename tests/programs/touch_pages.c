/*
 * Takes each step that is named on its command line. A step that maps memory prints its name, the
 * address, and the number of faults that the kernel counted while it was touched.
 */
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "spin.h"

#define SMALL ((size_t)4096)
#define HUGE ((size_t)2 << 20)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)

static const struct step {
	const char *name;
	size_t size;
	int flags;
	int advice;
	size_t misalignment;
} steps[] = {
	{"small", 2048 * SMALL, PRIVATE, MADV_NOHUGEPAGE},
	{"huge", 8 * HUGE, PRIVATE, MADV_HUGEPAGE},
	{"plain", 2 * HUGE, PRIVATE, MADV_NORMAL},
	{"misaligned", 3 * HUGE, PRIVATE, MADV_HUGEPAGE, HUGE / 2},
	{"shared", 2 * HUGE, MAP_SHARED | MAP_ANONYMOUS, MADV_NORMAL},
	{"hugetlb", 4 * HUGE, PRIVATE | MAP_HUGETLB, MADV_NORMAL},
};

static sigjmp_buf recovery;

static void check(int condition, const char *what)
{
	if (!condition) {
		perror(what);
		exit(1);
	}
}

static long faults_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

DISTINCT static void touch(volatile char *start, size_t size, size_t stride)
{
	for (size_t offset = 0; offset < size; offset += stride)
		start[offset] = 1;
}

/* With unmapped space on both sides, so that it merges with no neighbour. */
static char *map(const struct step *step)
{
	size_t room = step->size + 4 * HUGE;
	char *space = mmap(NULL, room, PROT_NONE, PRIVATE | MAP_NORESERVE, -1, 0);
	char *start = space + 2 * HUGE - (uintptr_t)space % HUGE + step->misalignment;

	check(space != MAP_FAILED && munmap(space, room) == 0, "reserve");
	check(mmap(start, step->size, PROT_READ | PROT_WRITE, step->flags | MAP_FIXED, -1, 0) ==
		      start,
	      step->name);
	check(madvise(start, step->size, step->advice) == 0, "madvise");
	return start;
}

static void map_and_touch(const struct step *step)
{
	char *start = map(step);
	long before = faults_so_far();

	touch(start, step->size, SMALL);
	printf("%s %p %ld\n", step->name, start, faults_so_far() - before);
}

/* Page tables that would suit gigabytes, over a few megabytes of memory. */
static void sprawl(void)
{
	struct step step = {"sprawl", 1024 * HUGE, PRIVATE | MAP_NORESERVE, MADV_NOHUGEPAGE};
	char *start = map(&step);

	touch(start, step.size, HUGE);
	printf("%s %p 1024\n", step.name, start);
}

static void recover(int signal)
{
	siglongjmp(recovery, 1);
}

static void touch_unmapped(void)
{
	char *start = map(&steps[0]);

	munmap(start, steps[0].size);
	signal(SIGSEGV, recover);
	if (!sigsetjmp(recovery, 1))
		touch(start, 1, SMALL);
	printf("unmapped %p 1\n", start);
}

/* A file's pages, thrown out of the page cache. */
static void touch_from_disk(void)
{
	char name[] = "pages-XXXXXX", page[SMALL] = {1};
	int fd = mkstemp(name);

	check(fd >= 0 && write(fd, page, SMALL) == SMALL && fsync(fd) == 0, name);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);

	char *start = mmap(NULL, SMALL, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	struct rusage before, after;

	getrusage(RUSAGE_SELF, &before);
	touch(start, 1, SMALL);
	getrusage(RUSAGE_SELF, &after);
	printf("disk %p %ld\n", start, after.ru_majflt - before.ru_majflt);
	unlink(name);
}

DISTINCT static void storm(void)
{
	char *start = map(&steps[0]);
	long before = faults_so_far();

	for (int round = 0; round < 200; round++) {
		touch(start, steps[0].size, SMALL);
		madvise(start, steps[0].size, MADV_DONTNEED);
	}
	printf("storm %p %ld\n", start, faults_so_far() - before);
}

DISTINCT static void calm(void)
{
	spin_ms(200);
}

static void refuse_thp(void)
{
	check(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0, "prctl");
}

/* Until the end of standard input. */
static void hold(void)
{
	puts("holding");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
}

static const struct {
	const char *name;
	void (*take)(void);
} other_steps[] = {
	{"sprawl", sprawl},
	{"unmapped", touch_unmapped},
	{"disk", touch_from_disk},
	{"storm", storm},
	{"calm", calm},
	{"refuse", refuse_thp},
	{"hold", hold},
};

int main(int argc, char **argv)
{
	touch((char[1]){0}, 1, SMALL); /* so that its own code is resident */
	for (int i = 1; i < argc; i++) {
		for (size_t j = 0; j < sizeof(steps) / sizeof(*steps); j++)
			if (strcmp(argv[i], steps[j].name) == 0)
				map_and_touch(&steps[j]);
		for (size_t j = 0; j < sizeof(other_steps) / sizeof(*other_steps); j++)
			if (strcmp(argv[i], other_steps[j].name) == 0)
				other_steps[j].take();
	}
	return 0;
}
