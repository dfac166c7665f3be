#include "recorder/triggers/hook.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/collections/buffer.h"
#include "ship/spawn.h"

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

typedef LB_VECTOR(char *) word_list;

static bool build_environment(word_list *environment, struct lb_buffer added[2],
			      const struct lb_trigger_info *trigger)
{
	lb_buffer_printf(&added[0], "LOOKBACK_TRIGGER=%s", trigger->kind);
	lb_buffer_printf(&added[1], "LOOKBACK_CONTAINER=%s",
			 trigger->container ? trigger->container : "");
	for (char **variable = environ; *variable; variable++)
		if (!lb_vector_push(environment, *variable))
			return false;
	return lb_vector_push(environment, (char *)lb_buffer_text(&added[0])) &&
	       lb_vector_push(environment, (char *)lb_buffer_text(&added[1])) &&
	       lb_vector_push(environment, NULL);
}

struct lb_error *lb_hook_start(struct lb_hooks *hooks, const char *program, const char *path,
			       const struct lb_trigger_info *trigger, uint64_t deadline)
{
	size_t slot = 0;

	while (slot < LB_MAX_HOOKS && hooks->running[slot].pid)
		slot++;
	if (slot == LB_MAX_HOOKS)
		return lb_error_new("no hook was run for %s: %d are still running", path,
				    LB_MAX_HOOKS);

	LB_AUTOFREE char *absolute = realpath(path, NULL);
	LB_CLEANUP(lb_vector_release) word_list environment = {0};
	struct lb_buffer added[2] = {0};
	char *words[] = {(char *)program, absolute ? absolute : (char *)path, NULL};
	pid_t pid;
	int failure =
		build_environment(&environment, added, trigger)
			? lb_spawn(&(struct lb_spawn){words, environment.items, -1, STDERR_FILENO},
				   &pid)
			: ENOMEM;

	lb_buffer_release(&added[0]);
	lb_buffer_release(&added[1]);
	if (failure)
		return lb_error_os(failure, "cannot run the hook %s", program);
	hooks->running[slot].pid = pid;
	hooks->running[slot].deadline = deadline;
	return NULL;
}

struct lb_error *lb_hooks_tend(struct lb_hooks *hooks, uint64_t now)
{
	for (size_t i = 0; i < LB_MAX_HOOKS; i++) {
		typeof(hooks->running[0]) *hook = &hooks->running[i];
		int status = 0;

		if (hook->pid && waitpid(hook->pid, &status, WNOHANG)) {
			hook->pid = 0;
			if (WIFEXITED(status) && WEXITSTATUS(status))
				return lb_error_new("the hook exited with status %d",
						    WEXITSTATUS(status));
			if (WIFSIGNALED(status) && hook->deadline != LB_FOREVER)
				return lb_error_new("the hook died of signal %d", WTERMSIG(status));
		} else if (hook->pid && now >= hook->deadline) {
			kill(-hook->pid, SIGKILL);
			hook->deadline = LB_FOREVER;
			return lb_error_new("the hook ran past --hook-timeout, and was killed");
		}
	}
	return NULL;
}
