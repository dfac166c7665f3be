#include "ship/companion.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/spawn.h"
#include "base/text.h"
#include "model/incident.h"

#define CHECK_SECONDS 30
#define TIME_TO_DIE (250 * LB_MILLISECOND)

const struct lb_companion_kind lb_upload_companion = {"lookback-upload", "libcurl"};
const struct lb_companion_kind lb_push_companion = {"lookback-push", "libcurl"};
const struct lb_companion_kind lb_metrics_companion = {"lookback-metrics", "libmicrohttpd"};

/* By our own place and never by the PATH, since what is found gets the credentials. */
static struct lb_error *find(const struct lb_companion_kind *kind, struct lb_buffer *path)
{
	static const char *const places[] = {"", "../libexec/lookback/", "../lib/lookback/"};
	char own[PATH_MAX] = "";

	if (readlink("/proc/self/exe", own, sizeof(own) - 1) < 0)
		return lb_error_os(errno, "cannot find %s", kind->program);
	own[lb_base_name(own) - own] = '\0';
	for (size_t i = 0; i < LB_COUNT(places); i++) {
		lb_buffer_clear(path);
		lb_buffer_printf(path, "%s%s%s", own, places[i], kind->program);
		if (path->failed)
			return lb_error_no_memory();
		if (access(lb_buffer_text(path), X_OK) == 0)
			return NULL;
	}
	return lb_error_hint(
		lb_error_new("this lookback was built or copied without %s", kind->program),
		"build it with %s's headers installed, and put %s in %s or %s%s", kind->library,
		kind->program, own, own, places[1]);
}

struct lb_error *lb_companion_start(struct lb_companion *companion,
				    const struct lb_companion_kind *kind, int input_fd,
				    const char *first, const char *second)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer path = {0};
	int ends[2];
	pid_t pid;

	LB_TRY(find(kind, &path));
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return lb_error_os(errno, "cannot run %s", kind->program);

	LB_AUTOCLOSE int ours = ends[0];
	LB_AUTOCLOSE int theirs = ends[1];
	char *words[] = {(char *)lb_buffer_text(&path), (char *)first, (char *)second, NULL};
	/* In a pod, the OOM killer takes the whole container along with any one process. */
	struct lb_spawn spawn = {words, environ, input_fd, theirs, .shares_oom_score = true};
	int failure = lb_spawn(&spawn, &pid);

	if (failure)
		return lb_error_os(failure, "cannot run %s", words[0]);
	*companion = (struct lb_companion){pid, lb_steal_fd(&ours)};
	return NULL;
}

bool lb_companion_send(const struct lb_companion *companion, const void *bytes, size_t size)
{
	return send(companion->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

void lb_companion_receive(const struct lb_companion *companion, char *text, size_t size)
{
	ssize_t length = recv(companion->fd, text, size - 1, MSG_DONTWAIT);

	/* It left something of ours unread. That is reported once, ahead of what it sent. */
	if (length < 0 && errno == ECONNRESET)
		length = recv(companion->fd, text, size - 1, MSG_DONTWAIT);
	text[LB_MAX(length, 0)] = '\0';
	text[strcspn(text, "\n")] = '\0';
}

int lb_companion_stop(struct lb_companion *companion)
{
	uint64_t deadline = lb_now() + TIME_TO_DIE;
	int status = 0;

	if (!companion->pid)
		return 0;
	/* That alone ends one which has become another user, where we may not signal those. */
	lb_close(&companion->fd);
	while (waitpid(companion->pid, &status, WNOHANG) == 0 && lb_now() < deadline) {
		kill(companion->pid, SIGKILL);
		usleep(1000);
	}
	*companion = (struct lb_companion){0};
	return WIFSIGNALED(status) && lb_signal_is_crash(WTERMSIG(status)) ? WTERMSIG(status) : 0;
}

struct lb_error *lb_companion_check(const struct lb_companion_kind *kind, char *version,
				    size_t size)
{
	LB_CLEANUP(lb_companion_stop) struct lb_companion companion = {0};

	LB_TRY(lb_companion_start(&companion, kind, -1, "--version", NULL));
	poll(&(struct pollfd){companion.fd, POLLIN}, 1, CHECK_SECONDS * 1000);
	lb_companion_receive(&companion, version, size);
	if (*version)
		return NULL;
	return lb_error_hint(lb_error_new("%s does not start", kind->program),
			     "install %s, which it needs", kind->library);
}
