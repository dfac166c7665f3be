/*
 * storm KIND COUNT: does a known amount of one thing as fast as it can.
 *
 *   faults    touches that many new pages
 *   marks     writes that many marks
 *   switches  passes a byte between two threads that many times
 *   naps      sleeps that many times, on many threads, and prints how many were whole
 *   request   asks for a snapshot
 *   crash     dies of SIGSEGV
 */
#include <lookback/marks.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define PAGES_AT_ONCE 4096
#define NAPPERS 200
#define NAP_MICROSECONDS 50000

static atomic_long naps_left, naps_taken;
static int there[2], back[2];

static void check(int ok)
{
	if (!ok) {
		perror("storm");
		exit(1);
	}
}

static void faults(long count)
{
	size_t page = getpagesize(), size = PAGES_AT_ONCE * page;
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(pages != MAP_FAILED);
	madvise(pages, size, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++) {
		if (i % PAGES_AT_ONCE == 0)
			madvise(pages, size, MADV_DONTNEED);
		((volatile char *)pages)[i % PAGES_AT_ONCE * page] = 1;
	}
}

static void marks(long count)
{
	for (long i = 0; i < count; i++)
		lookback_mark("storm", i);
}

static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1;)
		check(write(back[1], &byte, 1) == 1);
	return NULL;
}

static void switches(long count)
{
	pthread_t thread;

	check(pipe(there) == 0 && pipe(back) == 0 && !pthread_create(&thread, NULL, echo, NULL));
	for (char byte = 0; count > 0; count--)
		check(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
}

static struct rusage thread_usage(void)
{
	struct rusage usage;

	check(getrusage(RUSAGE_THREAD, &usage) == 0);
	return usage;
}

/* A thread that is preempted on its way to sleep may spend the nap waiting for a CPU instead. */
static void *nap(void *unused)
{
	while (naps_left-- > 0) {
		struct rusage before = thread_usage();

		usleep(NAP_MICROSECONDS);

		struct rusage after = thread_usage();

		naps_taken +=
			after.ru_nvcsw > before.ru_nvcsw && after.ru_nivcsw == before.ru_nivcsw;
	}
	return NULL;
}

static void naps(long count)
{
	pthread_t threads[NAPPERS];

	naps_left = count;
	for (size_t i = 0; i < NAPPERS; i++)
		check(!pthread_create(&threads[i], NULL, nap, NULL));
	for (size_t i = 0; i < NAPPERS; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", (long)naps_taken);
}

static void request(long unused)
{
	lookback_trigger("storm");
}

static void crash(long unused)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	raise(SIGSEGV);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long count);
	} kinds[] = {{"faults", faults}, {"marks", marks},     {"switches", switches},
		     {"naps", naps},	 {"request", request}, {"crash", crash}};

	for (size_t i = 0; argc == 3 && i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (strcmp(argv[1], kinds[i].name) == 0) {
			kinds[i].run(strtol(argv[2], NULL, 10));
			return 0;
		}
	}
	fprintf(stderr, "usage: storm KIND COUNT\n");
	return 2;
}
