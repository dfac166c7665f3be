#include "ship/hook.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/spawn.h"
#include "base/text.h"

static bool is_runnable(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

struct lb_error *lb_hook_check(const char *program)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer candidate = {0};
	const char *search = strchr(program, '/') ? NULL : getenv("PATH");

	for (size_t length; search && *search; search += length + !!search[length]) {
		length = strcspn(search, ":");
		lb_buffer_clear(&candidate);
		lb_buffer_printf(&candidate, "%.*s/%s", (int)length, search, program);
		if (is_runnable(lb_buffer_text(&candidate)))
			return NULL;
	}
	if (strchr(program, '/') && is_runnable(program))
		return NULL;
	return lb_error_hint(
		lb_error_usage("'%s' is not a program that can be run", program),
		"give one executable file; it gets no shell, and no argument but the path");
}

/* Returns 0 or an errno value. */
static int spawn(const char *program, const char *path, const struct lb_trigger_info *trigger,
		 pid_t *pid)
{
	LB_AUTOFREE char *absolute = realpath(path, NULL);
	LB_AUTOFREE char *kind = lb_aprintf("LOOKBACK_TRIGGER=%s", trigger->kind);
	LB_AUTOFREE char *container = lb_aprintf("LOOKBACK_CONTAINER=%s", trigger->container ?: "");
	LB_CLEANUP(lb_vector_release) LB_VECTOR(char *) environment = {0};
	char *words[] = {(char *)program, absolute ?: (char *)path, NULL};

	for (char **variable = environ; *variable; variable++)
		if (!lb_vector_push(&environment, *variable))
			return ENOMEM;
	if (!kind || !container || !lb_vector_push(&environment, kind) ||
	    !lb_vector_push(&environment, container) || !lb_vector_push(&environment, NULL))
		return ENOMEM;
	return lb_spawn(&(struct lb_spawn){words, environment.items, -1, STDERR_FILENO}, pid);
}

static struct lb_error *start(struct lb_hooks *hooks, const char *path,
			      const struct lb_trigger_info *trigger)
{
	size_t slot = 0;
	pid_t pid;

	while (slot < LB_MAX_HOOKS && hooks->running[slot].pid)
		slot++;
	if (slot == LB_MAX_HOOKS)
		return lb_error_new("no hook was run for %s: %d are still running", path,
				    LB_MAX_HOOKS);

	int failure = spawn(hooks->program, path, trigger, &pid);

	if (failure)
		return lb_error_os(failure, "cannot run the hook %s", hooks->program);
	hooks->running[slot].pid = pid;
	hooks->running[slot].deadline = lb_now() + hooks->timeout;
	return NULL;
}

void lb_hook_run(struct lb_consumer *consumer, const char *path,
		 const struct lb_trigger_info *trigger)
{
	struct lb_hooks *hooks = LB_CONTAINER_OF(consumer, struct lb_hooks, consumer);
	LB_OWNED(lb_error) error = hooks->program ? start(hooks, path, trigger) : NULL;

	if (error)
		hooks->say("%s", error->message);
}

void lb_hooks_poll(struct lb_hooks *hooks, uint64_t now)
{
	for (size_t i = 0; i < LB_MAX_HOOKS; i++) {
		typeof(hooks->running[0]) *hook = &hooks->running[i];
		int status = 0;

		if (hook->pid && waitpid(hook->pid, &status, WNOHANG)) {
			hook->pid = 0;
			if (WIFEXITED(status) && WEXITSTATUS(status))
				hooks->say("the hook exited with status %d", WEXITSTATUS(status));
			if (WIFSIGNALED(status) && hook->deadline != LB_FOREVER)
				hooks->say("the hook died of signal %d", WTERMSIG(status));
		} else if (hook->pid && now >= hook->deadline) {
			kill(-hook->pid, SIGKILL);
			hook->deadline = LB_FOREVER;
			hooks->say("the hook ran past --hook-timeout, and was killed");
		}
	}
}
