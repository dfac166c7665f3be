#include "base/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/cleanup.h"

#define NOT_RUN_STATUS 127

/* Raising the score takes no privilege. One that makes us a likelier victim is passed on. */
static void shed_oom_protection(void)
{
	int fd = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC);
	char sign;

	if (read(fd, &sign, 1) == 1 && sign == '-')
		TEMP_FAILURE_RETRY(write(fd, "0", 1));
}

static bool redirect(int from, int to)
{
	return from == to ? fcntl(to, F_SETFD, 0) == 0 : dup2(from, to) >= 0;
}

/* It runs in the recorder's memory, so it makes nothing but system calls. */
__attribute__((noreturn, noinline)) static void exec_child(const struct lb_spawn *spawn,
							   int failure_fd)
{
	int input_fd = spawn->input_fd;
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
	if (!spawn->shares_oom_score)
		shed_oom_protection();
	if (input_fd < 0)
		input_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	sigemptyset(&none);
	if (input_fd >= 0 && setpgid(0, 0) == 0 && redirect(input_fd, STDIN_FILENO) &&
	    redirect(spawn->output_fd, STDOUT_FILENO) &&
	    (!spawn->joins_errors || redirect(STDOUT_FILENO, STDERR_FILENO)) &&
	    sigprocmask(SIG_SETMASK, &none, NULL) == 0)
		execvpe(spawn->program ?: spawn->words[0], spawn->words, spawn->environment);
	TEMP_FAILURE_RETRY(write(failure_fd, &errno, sizeof(errno)));
	_exit(NOT_RUN_STATUS);
}

/* posix_spawn() cannot change the child's OOM score, and fork() would copy our page tables. */
int lb_spawn(const struct lb_spawn *spawn, pid_t *pid)
{
	int ends[2], failure = 0;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return errno;

	pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

	if (child == 0)
		exec_child(spawn, ends[1]); /* NOLINT(clang-analyzer-unix.Vfork) */
	if (child < 0)
		failure = errno;
	close(ends[1]);
	if (TEMP_FAILURE_RETRY(read(ends[0], &failure, sizeof(failure))) > 0)
		waitpid(child, NULL, 0);
	close(ends[0]);
	*pid = child;
	return failure;
}
