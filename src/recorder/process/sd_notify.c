#include "recorder/process/sd_notify.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

/* So that one lost message, or one slow harvest, is not fatal. */
#define FEEDS_IN_TIMEOUT 4
/* A manager that reads nothing must not hold the recorder up for longer. */
#define SEND_TIMEOUT ((struct timeval){.tv_sec = 1})

static struct lb_error *open_socket(struct lb_supervisor *supervisor, const char *name)
{
	size_t length = strlen(name);

	if (!strchr("/@", *name) || length >= sizeof(supervisor->address.sun_path))
		return lb_error_new("NOTIFY_SOCKET is not the name of a local socket: %s", name);
	supervisor->address.sun_family = AF_UNIX;
	memcpy(supervisor->address.sun_path, name, length);
	if (*name == '@')
		supervisor->address.sun_path[0] = '\0';
	supervisor->address_size = offsetof(struct sockaddr_un, sun_path) + length;
	supervisor->socket_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (supervisor->socket_fd < 0 || setsockopt(supervisor->socket_fd, SOL_SOCKET, SO_SNDTIMEO,
						    &SEND_TIMEOUT, sizeof(SEND_TIMEOUT)) < 0)
		return lb_error_os(errno, "cannot talk to the service manager");
	return NULL;
}

static struct lb_error *read_timeout(struct lb_supervisor *supervisor)
{
	const char *microseconds = getenv("WATCHDOG_USEC"), *watched = getenv("WATCHDOG_PID");

	if (!microseconds || (watched && strtol(watched, NULL, 10) != getpid()))
		return NULL;
	LB_TRY(lb_error_prefix(
		lb_parse_count(microseconds, 1, INT64_MAX / LB_MICROSECOND, &supervisor->timeout),
		"WATCHDOG_USEC"));
	supervisor->timeout *= LB_MICROSECOND;
	return NULL;
}

struct lb_error *lb_supervisor_find(struct lb_supervisor *supervisor)
{
	const char *name = getenv("NOTIFY_SOCKET");

	if (!name || !*name)
		return NULL;
	LB_TRY(open_socket(supervisor, name));
	LB_TRY(read_timeout(supervisor));
	unsetenv("NOTIFY_SOCKET");
	unsetenv("WATCHDOG_USEC");
	unsetenv("WATCHDOG_PID");
	return NULL;
}

/* A failure needs no report: the manager acts on the silence. */
static void tell(const struct lb_supervisor *supervisor, const char *message, int flags)
{
	if (supervisor->socket_fd >= 0)
		sendto(supervisor->socket_fd, message, strlen(message), flags,
		       (const struct sockaddr *)&supervisor->address, supervisor->address_size);
}

static void feed(struct lb_timer *timer)
{
	tell(LB_CONTAINER_OF(timer, struct lb_supervisor, timer), "WATCHDOG=1", MSG_DONTWAIT);
}

struct lb_error *lb_supervisor_feed_from(struct lb_supervisor *supervisor, struct lb_loop *loop)
{
	if (!supervisor->timeout)
		return NULL;
	LB_TRY(lb_error_prefix(lb_timer_open(&supervisor->timer, loop, feed),
			       "cannot feed the service manager's watchdog"));
	lb_timer_every(&supervisor->timer, supervisor->timeout / FEEDS_IN_TIMEOUT);
	return NULL;
}

void lb_supervisor_release(struct lb_supervisor *supervisor)
{
	lb_close(&supervisor->socket_fd);
	lb_timer_close(&supervisor->timer);
}

void lb_supervisor_ready(const struct lb_supervisor *supervisor, const char *status)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer printable = {0};
	char message[1024];

	/* A newline would start another assignment. */
	lb_put_printable(&printable, status);
	snprintf(message, sizeof(message), "READY=1\nSTATUS=%s", lb_buffer_text(&printable));
	tell(supervisor, message, 0);
}

void lb_supervisor_reloading(const struct lb_supervisor *supervisor)
{
	char message[64];

	snprintf(message, sizeof(message), "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
		 lb_now() / LB_MICROSECOND);
	tell(supervisor, message, 0);
}

void lb_supervisor_stopping(const struct lb_supervisor *supervisor)
{
	tell(supervisor, "STOPPING=1", 0);
}
