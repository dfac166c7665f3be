#include "recorder/process/child.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "ring/mark_layout.h"

#define SIGNAL_STATUS_BASE 128
#define NOT_RUN_STATUS 127

__attribute__((noreturn)) static void wait_and_exec(int gate_fd, char **words, const sigset_t *mask)
{
	char go;

	/* A first mark then waits for us to open its memory, so that no short process is missed. */
	setenv(LB_ARENA_WAIT_VARIABLE, "500", false);
	if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) == 1) {
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvp(words[0], words);

		int failure = errno;

		send(gate_fd, &failure, sizeof(failure), MSG_NOSIGNAL);
	}
	_exit(NOT_RUN_STATUS);
}

struct lb_error *lb_child_fork(struct lb_child *child, char **words, const sigset_t *signal_mask)
{
	int gate[2];

	*child = (struct lb_child){.gate_fd = -1};
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return lb_error_os(errno, "cannot start %s", words[0]);

	LB_AUTOCLOSE int ours = gate[0];
	LB_AUTOCLOSE int theirs = gate[1];
	/* If our parent left it ignored, the kernel would throw the command's status away. */
	sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();

	if (pid < 0)
		return lb_error_os(errno, "cannot start %s", words[0]);
	if (pid == 0) {
		signal(SIGCHLD, inherited);
		close(ours);
		wait_and_exec(theirs, words, signal_mask);
	}
	child->pid = pid;
	child->gate_fd = lb_steal_fd(&ours);
	return NULL;
}

struct lb_error *lb_child_start(struct lb_child *child, const char *name)
{
	LB_AUTOCLOSE int gate_fd = lb_steal_fd(&child->gate_fd);
	int failure;

	if (send(gate_fd, "", 1, MSG_NOSIGNAL) < 0)
		return lb_error_os(errno, "cannot start %s", name);
	/* A successful exec closes the other end. */
	if (TEMP_FAILURE_RETRY(read(gate_fd, &failure, sizeof(failure))) == sizeof(failure))
		return lb_error_os(failure, "cannot run %s", name);
	return NULL;
}

bool lb_child_reap(struct lb_child *child)
{
	if (child->pid && waitpid(child->pid, &child->wait_status, WNOHANG) == child->pid)
		child->pid = 0;
	return !child->pid;
}

int lb_child_exit_status(const struct lb_child *child)
{
	return WIFSIGNALED(child->wait_status) ? SIGNAL_STATUS_BASE + WTERMSIG(child->wait_status)
					       : WEXITSTATUS(child->wait_status);
}

void lb_child_release(struct lb_child *child)
{
	lb_close(&child->gate_fd);
	if (child->pid)
		TEMP_FAILURE_RETRY(waitpid(child->pid, &child->wait_status, 0));
	child->pid = 0;
}
