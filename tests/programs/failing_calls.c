/*
 * A library to preload, which makes calls fail. A site is a kind of call and the program's nearest
 * return addresses, such as "memory:1a2b,3c4d", so it names the same call in every run however the
 * threads and the kernel's records fall.
 *
 *   FAIL_LOG=FILE   appends each site that is met, or with FAIL_AT only that one
 *   FAIL_AT=SITE    fails the first call there
 *   FAIL_COUNT=N    fails N calls of that kind, wherever they are, from that one on
 *   FAIL_IN=NAME    takes the return addresses in the library of that name instead
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SITE_DEPTH 4
#define SEEN_SLOTS 65536

static uintptr_t program_start, program_end;
static const char *chosen;
static long count;
static atomic_bool reached;
static atomic_long failures_left;
static pid_t owner;
static int log_fd;
static __thread bool busy __attribute__((tls_model("initial-exec")));

static int find_program(struct dl_phdr_info *info, size_t size, void *unused)
{
	if (!strstr(info->dlpi_name, getenv("FAIL_IN") ?: ""))
		return 0;
	program_start = info->dlpi_addr;
	for (int i = 0; i < info->dlpi_phnum; i++)
		if (info->dlpi_phdr[i].p_type == PT_LOAD)
			program_end = program_start + info->dlpi_phdr[i].p_vaddr +
				      info->dlpi_phdr[i].p_memsz;
	return 1;
}

__attribute__((constructor)) static void start(void)
{
	void *frame;

	dl_iterate_phdr(find_program, NULL);
	backtrace(&frame, 1); /* which loads the unwinder */
	unsetenv("LD_PRELOAD");
	chosen = getenv("FAIL_AT");
	if (chosen)
		chosen = strdup(chosen); /* lookback-metrics wipes its environment */
	count = strtol(getenv("FAIL_COUNT") ?: "1", NULL, 10);
	log_fd = open(getenv("FAIL_LOG") ?: "", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	owner = getpid();
}

static bool name_site(const char *kind, char *site)
{
	void *frames[64];
	int depth = backtrace(frames, 64), used = 0;

	site = stpcpy(site, kind);
	for (int i = 0; i < depth && used < SITE_DEPTH; i++)
		if ((uintptr_t)frames[i] >= program_start && (uintptr_t)frames[i] < program_end)
			site += sprintf(site, "%c%lx", used++ ? ',' : ':',
					(uintptr_t)frames[i] - 1 - program_start);
	return used;
}

static void log_once(char *site)
{
	static _Atomic uint64_t seen[SEEN_SLOTS];
	uint64_t hash = 5381;
	size_t length = 0;

	while (site[length])
		hash = hash * 33 + site[length++];
	if (atomic_exchange(&seen[hash % SEEN_SLOTS], hash) == hash)
		return;
	site[length] = '\n';
	if (write(log_fd, site, length + 1) < 0)
		abort();
}

static bool fails(const char *kind, int error)
{
	char site[128];

	if (busy || !owner || (chosen && strncmp(chosen, kind, strlen(kind)) != 0) ||
	    getpid() != owner)
		return false;
	busy = true;
	if (!reached && name_site(kind, site) && (!chosen || strcmp(site, chosen) == 0)) {
		if (chosen && !atomic_exchange(&reached, true))
			failures_left = count;
		log_once(site);
	}
	busy = false;
	if (atomic_fetch_sub(&failures_left, 1) <= 0)
		return false;
	errno = error;
	return true;
}

#define REAL(name)                                                                                 \
	({                                                                                         \
		static void *_Atomic real;                                                         \
		if (!real)                                                                         \
			real = dlsym(RTLD_NEXT, #name);                                            \
		(typeof(&(name)))real;                                                             \
	})

#define WRAP(kind, error, failure, type, name, parameters, arguments)                              \
	type name parameters                                                                       \
	{                                                                                          \
		return fails(kind, error) ? (failure) : REAL(name) arguments;                      \
	}
#define MEMORY(...) WRAP("memory", ENOMEM, __VA_ARGS__)
#define WRITE(...) WRAP("write", ENOSPC, __VA_ARGS__)
#define READ(...) WRAP("read", EIO, __VA_ARGS__)
#define DESCRIPTOR(...) WRAP("descriptor", EMFILE, __VA_ARGS__)

/* clang-format off */
MEMORY(NULL, void *, malloc, (size_t a), (a))
MEMORY(NULL, void *, calloc, (size_t a, size_t b), (a, b))
MEMORY(NULL, void *, realloc, (void *a, size_t b), (a, b))
MEMORY(NULL, void *, aligned_alloc, (size_t a, size_t b), (a, b))
MEMORY(MAP_FAILED, void *, mmap64, (void *a, size_t b, int c, int d, int e, off64_t f),
       (a, b, c, d, e, f))
MEMORY(EAGAIN, int, pthread_create,
       (pthread_t *a, const pthread_attr_t *b, void *(*c)(void *), void *d), (a, b, c, d))

WRITE(-1, ssize_t, write, (int a, const void *b, size_t c), (a, b, c))
WRITE(-1, ssize_t, pwrite64, (int a, const void *b, size_t c, off64_t d), (a, b, c, d))
WRITE(-1, int, fsync, (int a), (a))
WRITE(-1, int, fdatasync, (int a), (a))
WRITE(-1, int, ftruncate64, (int a, off64_t b), (a, b))
WRITE(-1, int, fallocate64, (int a, int b, off64_t c, off64_t d), (a, b, c, d))
WRITE(ENOSPC, int, posix_fallocate64, (int a, off64_t b, off64_t c), (a, b, c))
WRITE(-1, int, rename, (const char *a, const char *b), (a, b))
WRITE(-1, int, linkat, (int a, const char *b, int c, const char *d, int e), (a, b, c, d, e))

READ(-1, ssize_t, pread64, (int a, void *b, size_t c, off64_t d), (a, b, c, d))

DESCRIPTOR(NULL, FILE *, fopen64, (const char *a, const char *b), (a, b))
DESCRIPTOR(NULL, DIR *, opendir, (const char *a), (a))
DESCRIPTOR(-1, int, memfd_create, (const char *a, unsigned b), (a, b))
DESCRIPTOR(-1, int, socket, (int a, int b, int c), (a, b, c))
DESCRIPTOR(-1, int, socketpair, (int a, int b, int c, int d[2]), (a, b, c, d))
DESCRIPTOR(-1, int, accept4, (int a, __SOCKADDR_ARG b, socklen_t *c, int d), (a, b, c, d))
DESCRIPTOR(-1, int, eventfd, (unsigned a, int b), (a, b))
DESCRIPTOR(-1, int, epoll_create1, (int a), (a))
DESCRIPTOR(-1, int, inotify_init1, (int a), (a))
DESCRIPTOR(-1, int, signalfd, (int a, const sigset_t *b, int c), (a, b, c))
/* clang-format on */

/* On x86-64 and arm64 an argument that was not passed reads as harmless rubbish. */
#define OPTIONAL_ARGUMENTS(last, values)                                                           \
	long values[6];                                                                            \
	va_list list;                                                                              \
	va_start(list, last);                                                                      \
	for (int i = 0; i < 6; i++)                                                                \
		values[i] = va_arg(list, long);                                                    \
	va_end(list)

int open64(const char *path, int flags, ...)
{
	OPTIONAL_ARGUMENTS(flags, a);
	return fails("descriptor", EMFILE) ? -1 : REAL(open64)(path, flags, a[0]);
}

int openat64(int directory, const char *path, int flags, ...)
{
	OPTIONAL_ARGUMENTS(flags, a);
	return fails("descriptor", EMFILE) ? -1 : REAL(openat64)(directory, path, flags, a[0]);
}

int fcntl64(int fd, int command, ...)
{
	OPTIONAL_ARGUMENTS(command, a);
	if (command == F_DUPFD_CLOEXEC && fails("descriptor", EMFILE))
		return -1;
	return REAL(fcntl64)(fd, command, a[0]);
}

long syscall(long number, ...)
{
	OPTIONAL_ARGUMENTS(number, a);
	if ((number == SYS_perf_event_open || number == SYS_openat2 || number == SYS_bpf) &&
	    fails("descriptor", EMFILE))
		return -1;
	return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
