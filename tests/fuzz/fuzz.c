#include "fuzz.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/collections/hash.h"
#include "base/io/file.h"
#include "sandbox/serve.h"

const char *__ubsan_default_options(void);
const char *__asan_default_options(void);
void fuzz_ignore(void);

/* Stands in for hooks of the fuzzer's: see meson.build. */
void fuzz_ignore(void)
{
}

const char *__ubsan_default_options(void)
{
	return "halt_on_error=1:print_stacktrace=1";
}

/* Fresh memory costs page faults, and no input frees as much as the default holds back. */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=16:malloc_context_size=8";
}

/* libFuzzer counts only wall time, which says little on a busy machine. SIGUSR1 asks it to stop. */
static void stop_at_cpu_limit(int signal)
{
	raise(SIGUSR1);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	/* Or a recorder's parser, which is this program, would go on fuzzing for ever. */
	lb_serve_if_parser(*argv);
	sigaction(SIGXCPU,
		  &(struct sigaction){.sa_handler = stop_at_cpu_limit, .sa_flags = SA_RESTART},
		  NULL);
	/* An input must do the same in every process. */
	lb_hash_seed = 1;
	/* A zone with daylight saving, which needs no zone files. */
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	return 0;
}

void fuzz_fail(const char *file, int line, const char *what)
{
	dprintf(STDERR_FILENO, "%s:%d: broken promise: %s\n", file, line, what);
	abort();
}

bool fuzz_refused(struct lb_error *error)
{
	if (!error)
		return false;
	REQUIRE(*error->message && error->os_error != ENOMEM);
	lb_error_free(error);
	return true;
}

int fuzz_file(const void *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	REQUIRE(fd >= 0 && lb_write_all_at(fd, bytes, size, 0));
	return fd;
}

void fuzz_read_back(int fd, struct lb_buffer *contents)
{
	REQUIRE(lseek(fd, 0, SEEK_SET) == 0 && lb_read_to_end(fd, LB_GIB, contents));
}

struct fuzz_path fuzz_path_of(int fd)
{
	struct fuzz_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

void *fuzz_copy(const void *bytes, size_t size)
{
	void *copy = malloc(LB_MAX(size, 1));

	REQUIRE(copy);
	return size ? memcpy(copy, bytes, size) : copy;
}

void fuzz_take(struct lb_cursor *cursor, void *to, size_t size)
{
	size_t there = LB_MIN(size, lb_cursor_left(cursor));

	memset(to, 0, size);
	memcpy(to, lb_cursor_take(cursor, there), there);
}
