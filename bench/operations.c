/*
 * Repeats each operation, and prints its name and the nanoseconds of CPU time
 * that one took, children included. bench/operations.py is the way to run it.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())
#define JIT_PAGES 64
#define ROUNDS 9

static void check(int succeeded, const char *what)
{
	if (succeeded)
		return;
	perror(what);
	exit(1);
}

static char *map(size_t size)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(memory != MAP_FAILED, "mmap");
	return memory;
}

static void *do_nothing(void *unused)
{
	return NULL;
}

static void start_threads(long count)
{
	for (pthread_t thread; count--; pthread_join(thread, NULL))
		check(!pthread_create(&thread, NULL, do_nothing, NULL), "pthread_create");
}

static void start_programs(long count)
{
	for (int status; count--;) {
		if (!fork()) {
			execl("/bin/true", "true", NULL);
			_exit(1);
		}
		check(wait(&status) > 0 && !status, "/bin/true");
	}
}

static void protect(long count, size_t pages)
{
	char *memory = memset(map(pages * PAGE), 1, pages * PAGE);

	for (long i = 0; i < count; i++)
		check(!mprotect(memory + i / 2 % pages * PAGE, PAGE,
				PROT_READ | (i % 2 ? PROT_WRITE : PROT_EXEC)),
		      "mprotect");
	munmap(memory, pages * PAGE);
}

static void protect_one_page(long count)
{
	protect(count, 1);
}

static void protect_many_pages(long count)
{
	protect(count, JIT_PAGES);
}

/* Each is unlike the one before, so that a recorder cannot leave it out. */
static void map_and_unmap(long count)
{
	while (count--) {
		size_t size = (16 + count % 16) * PAGE;

		munmap(map(size), size);
	}
}

static void fault(long count)
{
	char *memory = map(count * PAGE);

	madvise(memory, count * PAGE, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		memory[i * PAGE] = 1;
	munmap(memory, count * PAGE);
}

static _Alignas(4096) char block[4096];

static int open_scratch_file(int flags)
{
	int fd = open("/var/tmp", O_TMPFILE | O_RDWR | flags, 0600);

	check(fd >= 0, "/var/tmp");
	return fd;
}

static void read_from_disk(long count)
{
	static int fd;

	if (!fd) {
		fd = open_scratch_file(O_DIRECT);
		check(write(fd, block, sizeof(block)) > 0, "write");
	}
	while (count--)
		check(pread(fd, block, sizeof(block), 0) > 0, "pread");
}

static void dirty_pages(long count)
{
	int fd = open_scratch_file(0);

	while (count--)
		check(write(fd, block, sizeof(block)) > 0, "write");
	close(fd);
}

static void connect_and_close(long count)
{
	struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	check(!bind(listener, (void *)&address, size) && !listen(listener, 8) &&
		      !getsockname(listener, (void *)&address, &size),
	      "listen");
	while (count--) {
		int fd = socket(AF_INET, SOCK_STREAM, 0);

		check(!connect(fd, (void *)&address, size), "connect");
		close(accept(listener, NULL, NULL));
		close(fd);
	}
	close(listener);
}

static const struct operation {
	const char *name;
	void (*repeat)(long count);
	long count;
} operations[] = {
	{"thread", start_threads, 300},		{"fork+exec", start_programs, 20},
	{"mprotect", protect_one_page, 4000},	{"mprotect-64-pages", protect_many_pages, 2000},
	{"mmap", map_and_unmap, 2000},		{"fault", fault, 2000},
	{"disk-read", read_from_disk, 200},	{"dirty-page", dirty_pages, 1000},
	{"connection", connect_and_close, 200},
};

static double cpu_nanoseconds(void)
{
	struct rusage children;
	struct timespec own;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &own);
	getrusage(RUSAGE_CHILDREN, &children);
	return (double)(own.tv_sec + children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1e9 +
	       (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1e3 +
	       (double)own.tv_nsec;
}

static int by_size(const void *left, const void *right)
{
	const double *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static void measure(const struct operation *operation)
{
	double costs[ROUNDS];

	for (int i = 0; i < ROUNDS; i++) {
		double before = cpu_nanoseconds();

		operation->repeat(operation->count);
		costs[i] = (cpu_nanoseconds() - before) / (double)operation->count;
	}
	qsort(costs, ROUNDS, sizeof(*costs), by_size);
	printf("%s %.0f\n", operation->name, costs[ROUNDS / 2]);
}

int main(void)
{
	for (size_t i = 0; i < sizeof(operations) / sizeof(*operations); i++)
		measure(&operations[i]);
	return 0;
}
