#include "programs/lookback/top/worker.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/text.h"
#include "programs/lookback/message.h"

#define MOST_MESSAGE_BYTES LB_MIB

static int work_in_child(const struct lb_worker *worker, pid_t parent, lb_work *work, void *context)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
	    dup2(worker->output, STDOUT_FILENO) < 0 || dup2(worker->messages, STDERR_FILENO) < 0)
		return 1;

	struct lb_error *error = work(context);

	if (error)
		lb_print_error(error);
	return error != NULL;
}

struct lb_error *lb_worker_start(struct lb_worker *worker, lb_work *work, void *context)
{
	pid_t parent = getpid();

	lb_worker_release(worker);
	worker->started = lb_now();
	worker->output = memfd_create("lookback-top", MFD_CLOEXEC);
	worker->messages = memfd_create("lookback-top", MFD_CLOEXEC);

	pid_t pid = worker->output < 0 || worker->messages < 0 ? -1 : fork();

	if (pid < 0)
		return lb_error_os(errno, "cannot start a process to read");
	if (!pid)
		_exit(work_in_child(worker, parent, work, context));
	worker->pid = pid;
	return NULL;
}

static const char *after(const char *text, const char *prefix)
{
	return lb_starts_with(text, prefix) ? text + strlen(prefix) : text;
}

static void take_messages(int fd, struct lb_buffer *messages)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer all = {0};
	char *rest = NULL;

	if (lseek(fd, 0, SEEK_SET) < 0 || !lb_read_to_end(fd, MOST_MESSAGE_BYTES, &all)) {
		lb_buffer_printf(messages, "cannot read the warnings: %m\n");
		return;
	}
	if (!*lb_buffer_text(&all))
		return;
	for (char *line = strtok_r((char *)all.bytes, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		lb_buffer_printf(messages, "%s\n", after(after(line, "lookback: "), "warning: "));
}

bool lb_worker_collect(struct lb_worker *worker, bool *succeeded, struct lb_buffer *messages)
{
	struct rusage usage;
	int status;

	if (!worker->pid || wait4(worker->pid, &status, WNOHANG, &usage) != worker->pid)
		return false;
	worker->pid = 0;
	worker->cpu_time = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * LB_SECOND +
			   (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * LB_MICROSECOND;
	*succeeded = status == 0;
	if (WIFSIGNALED(status))
		lb_buffer_printf(messages, "the process that read it ended: %s\n",
				 strsignal(WTERMSIG(status)));
	take_messages(worker->messages, messages);
	return true;
}

/* One that hangs in a file system must not be waited for. The caller reaps it when it has died. */
void lb_worker_release(struct lb_worker *worker)
{
	if (worker->pid)
		kill(worker->pid, SIGKILL);
	worker->pid = 0;
	lb_close(&worker->output);
	lb_close(&worker->messages);
}
