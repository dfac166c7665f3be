#include "base/io/file_view.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/shortage.h"

static bool allowed;
static _Thread_local struct lb_file_view *volatile current;

static bool turn_to_zeroes(struct lb_file_view *view)
{
	int saved = errno;
	/* NOLINTNEXTLINE(bugprone-signal-handler): on Linux it is a bare system call */
	void *zeroes = mmap(view->bytes, view->size, PROT_READ,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);

	errno = saved;
	view->failed = true;
	return zeroes != MAP_FAILED;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	struct lb_file_view *view = current;

	if (view && info->si_code > 0 &&
	    (uintptr_t)info->si_addr - (uintptr_t)view->bytes < view->size && turn_to_zeroes(view))
		return;
	signal(number, SIG_DFL);
	raise(number);
}

void lb_allow_file_views(void)
{
	struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
	sigset_t bus;

	sigemptyset(&bus);
	sigaddset(&bus, SIGBUS);
	/* Under a limit, a view could take the address space that the heap needs. */
	allowed = !lb_is_limited(RLIMIT_AS) && sigaction(SIGBUS, &action, NULL) == 0 &&
		  sigprocmask(SIG_UNBLOCK, &bus, NULL) == 0;
}

bool lb_file_view_open(struct lb_file_view *view, int fd, uint64_t size)
{
	if (!allowed || current)
		return false;

	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return false;
	*view = (struct lb_file_view){bytes, size};
	current = view;
	return true;
}

void lb_file_view_leave(const struct lb_file_view *view, size_t offset, size_t size)
{
	madvise(view->bytes + offset, size, MADV_DONTNEED);
}

void lb_file_view_close(struct lb_file_view *view)
{
	if (!view->bytes)
		return;
	current = NULL;
	munmap(view->bytes, view->size);
	*view = (struct lb_file_view){0};
}
