/*
 * Preloaded by scripts/test-arm64. qemu-user lacks some system calls, such as openat2 and
 * perf_event_open. A test that makes one is skipped, and says so, instead of failing.
 */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static pid_t test_thread; /* cmocka can leave a test from no other */

__attribute__((constructor)) static void note_test_thread(void)
{
	/* The build runs programs of its own under the emulator, which have nothing to skip. */
	if (strncmp(program_invocation_short_name, "test_", strlen("test_")) == 0)
		test_thread = gettid();
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long given[6], result;
	va_list list;

	va_start(list, number);
	for (size_t i = 0; i < 6; i++)
		given[i] = va_arg(list, long);
	va_end(list);
	result = real(number, given[0], given[1], given[2], given[3], given[4], given[5]);
	if (result == -1 && errno == ENOSYS && gettid() == test_thread) {
		print_message("qemu-user does not emulate system call %ld\n", number);
		skip();
	}
	return result;
}
