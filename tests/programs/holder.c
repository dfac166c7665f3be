/*
 * Takes and frees memory in the ways that its arguments name. Each prints what its functions still
 * hold. "wait" prints "ready", and goes on after a line of input or at its end.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

#define MIB (1UL << 20)
#define PAGE 4096UL
#define HUGE (2 * MIB)
#define SIZE (16 * MIB)
#define COLLAPSE 25
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define STEP DISTINCT static void

/* A function that is the innermost of its own touches. */
#define TOUCHER(name)                                                                              \
	STEP name(volatile char *start, size_t size, size_t step)                                  \
	{                                                                                          \
		for (size_t i = 0; i < size; i += step)                                            \
			start[i] = 1;                                                              \
	}

/* clang-format off */
TOUCHER(early) TOUCHER(leak) TOUCHER(between) TOUCHER(unmapped) TOUCHER(discarded) TOUCHER(trimmed)
TOUCHER(first_owner) TOUCHER(second_owner) TOUCHER(moved) TOUCHER(placed) TOUCHER(huge)
TOUCHER(collapsed) TOUCHER(shared) TOUCHER(in_child) TOUCHER(exited) TOUCHER(replaced)
TOUCHER(churn)
	/* clang-format on */

	static void holds(const char *function, size_t bytes)
{
	printf("%s %zu\n", function, bytes);
}

static char *map(size_t size, int advice)
{
	char *start = mmap(NULL, size + HUGE, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);

	start += -(size_t)start % HUGE;
	madvise(start, size, advice);
	return start;
}

static size_t huge_bytes(void)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "r");
	size_t kib = 0;
	char line[128];

	while (fgets(line, sizeof(line), file))
		sscanf(line, "AnonHugePages: %zu", &kib);
	fclose(file);
	return kib * 1024;
}

static void take_early(void)
{
	early(map(SIZE, MADV_NOHUGEPAGE), SIZE, PAGE);
}

/* Every fourth page is another function's, which a regular choice of pages would fall in with. */
static void take_leak(void)
{
	char *start = map(128 * MIB, MADV_NOHUGEPAGE);

	for (size_t at = 0; at < 128 * MIB; at += 4 * PAGE) {
		leak(start + at, 3 * PAGE, PAGE);
		between(start + at + 3 * PAGE, PAGE, PAGE);
	}
	holds("leak", 96 * MIB);
}

static void take_and_free(void)
{
	char *start = map(SIZE, MADV_NOHUGEPAGE);

	unmapped(start, SIZE, PAGE);
	munmap(start, SIZE);
	discarded(start = map(SIZE, MADV_NOHUGEPAGE), SIZE, PAGE);
	madvise(start, SIZE, MADV_DONTNEED);
	first_owner(start = map(SIZE, MADV_NOHUGEPAGE), SIZE, PAGE);
	madvise(start, SIZE, MADV_DONTNEED);
	second_owner(start, SIZE, PAGE);
	holds("second_owner", SIZE);
	trimmed((char *)sbrk(SIZE) + PAGE, SIZE - PAGE, PAGE);
	sbrk(-SIZE);
}

static void take_and_move(void)
{
	char *start = map(SIZE, MADV_NOHUGEPAGE), *target = map(SIZE + HUGE, MADV_NOHUGEPAGE);

	moved(start, SIZE, PAGE);
	start = mremap(start, SIZE, 2 * SIZE + PAGE, MREMAP_MAYMOVE);
	/* This bars its way, unless something else does already. */
	(void)mmap(start + 2 * SIZE + PAGE, PAGE, PROT_NONE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
		   0);
	if (mremap(start, 2 * SIZE + PAGE, 8 * SIZE, MREMAP_MAYMOVE) != MAP_FAILED)
		holds("moved", SIZE);
	placed(start = map(SIZE, MADV_NOHUGEPAGE), SIZE, PAGE);
	if (mremap(start, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, target + 5 * PAGE) !=
	    MAP_FAILED)
		holds("placed", SIZE);
}

static void take_huge(void)
{
	char *start = map(SIZE, MADV_NOHUGEPAGE);
	size_t before = huge_bytes();

	huge(map(SIZE, MADV_HUGEPAGE), SIZE, HUGE);
	if (huge_bytes() - before == SIZE)
		holds("huge", SIZE);
	collapsed(start, SIZE, HUGE);
	madvise(start, SIZE, MADV_HUGEPAGE);
	if (madvise(start, SIZE, COLLAPSE) == 0)
		holds("collapsed", SIZE);
}

STEP populated(void)
{
	if (mmap(NULL, SIZE, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED)
		holds(__func__, SIZE);
}

STEP locked(void)
{
	if (mlock(map(SIZE / 4, MADV_NOHUGEPAGE), SIZE / 4) == 0)
		holds(__func__, SIZE / 4);
}

STEP read_into(void)
{
	ssize_t size = read(open("/dev/zero", O_RDONLY), map(SIZE, MADV_NOHUGEPAGE), SIZE);

	printf("%s %zd\n", __func__, size);
}

static void take_by_the_kernel(void)
{
	populated();
	locked();
	read_into();
}

static void take_shared(void)
{
	shared(mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), SIZE,
	       PAGE);
	holds("shared", SIZE);
}

static void wait_for_input(void)
{
	char byte;

	puts("ready");
	while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
		;
}

/* Those that stay do so until their parent has gone. */
static void take_in_children(void)
{
	int done[2], alive[2];
	char byte;

	if (pipe2(done, O_CLOEXEC) || pipe2(alive, O_CLOEXEC))
		exit(1);
	if (!fork()) {
		exited(map(SIZE, MADV_NOHUGEPAGE), SIZE, PAGE);
		_exit(0);
	}
	wait(NULL);
	if (!fork()) {
		replaced(map(SIZE, MADV_NOHUGEPAGE), SIZE, PAGE);
		dup2(alive[0], STDIN_FILENO);
		execl("/proc/self/exe", "holder", "drain", NULL);
	}
	if (!fork()) {
		in_child(map(SIZE, MADV_NOHUGEPAGE), SIZE, PAGE);
		close(done[1]);
		close(alive[1]);
		_exit(read(alive[0], &byte, 1));
	}
	close(done[1]);
	if (read(done[0], &byte, 1) == 0)
		holds("in_child", SIZE);
}

static void drain(void)
{
	while (getchar() != EOF)
		;
}

static void take_until_killed(void)
{
	for (;;) {
		char *start = map(4 * MIB, MADV_NOHUGEPAGE);

		unmapped(start, 4 * MIB, PAGE);
		munmap(start, 4 * MIB);
		leak(map(4 * MIB, MADV_NOHUGEPAGE), 4 * MIB, PAGE);
		usleep(10000);
	}
}

/* Prints the nanoseconds of CPU time that a fault takes. */
static void take_and_free_often(void)
{
	char *start = map(MIB, MADV_NOHUGEPAGE);
	int rounds = 1500;
	clock_t began = clock();

	for (int i = 0; i < rounds; i++) {
		churn(start, MIB, PAGE);
		madvise(start, MIB, MADV_DONTNEED);
	}
	printf("fault_ns %.0f\n", 1e9 * (clock() - began) / CLOCKS_PER_SEC / rounds / MIB * PAGE);
}

int main(int count, char **words)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} steps[] = {
		{"early", take_early},	    {"leak", take_leak},
		{"free", take_and_free},    {"move", take_and_move},
		{"huge", take_huge},	    {"kernel", take_by_the_kernel},
		{"shared", take_shared},    {"children", take_in_children},
		{"oom", take_until_killed}, {"churn", take_and_free_often},
		{"wait", wait_for_input},   {"drain", drain},
	};

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 1; i < count; i++)
		for (size_t step = 0; step < sizeof(steps) / sizeof(*steps); step++)
			if (strcmp(words[i], steps[step].name) == 0)
				steps[step].run();
}
