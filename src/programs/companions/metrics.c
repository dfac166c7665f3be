/* lookback-metrics: serves the text that recorder/metrics/publisher.h last sent. */
#include <inttypes.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/collections/buffer.h"
#include "base/rate_limit.h"
#include "programs/companions/confine.h"

#define MAX_TEXT (64 * LB_KIB)
#define MAX_CLIENTS 64
#define IDLE_SECONDS 10
#define MEMORY_A_CLIENT (16 * LB_KIB)
/* We share the recorder's CPU limit, if it has one. So a flood gets 2% of a CPU, and no more. */
#define PAUSE_PER_CPU_TIME 49
#define LONGEST_PAUSE LB_SECOND

struct server {
	char text[MAX_TEXT];
	size_t size;
	uint64_t received;
	int clients[MAX_CLIENTS]; /* their sockets, oldest first */
	size_t client_count;
};

/* False once the recorder has gone. */
static bool receive_text(struct server *server, int flags)
{
	for (ssize_t size; (size = recv(LB_RECORDER_FD, server->text, MAX_TEXT, flags));
	     flags = MSG_DONTWAIT) {
		if (size < 0)
			return errno == EAGAIN || errno == EINTR;
		server->size = size;
		server->received = lb_now();
	}
	return false;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *text)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);

	if (!response)
		return MHD_NO;

	enum MHD_Result result = MHD_add_response_header(
		response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");

	if (result == MHD_YES && status == MHD_HTTP_METHOD_NOT_ALLOWED)
		result = MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	/* So early an answer also closes the connection, so nobody holds one long. */
	if (result == MHD_YES)
		result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *body, size_t *body_size, void **state)
{
	const struct server *server = context;
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};

	if (strcmp(path, "/metrics") != 0)
		return respond(connection, MHD_HTTP_NOT_FOUND, "There is only /metrics.\n");
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "It can only be read.\n");
	lb_buffer_put(&text, server->text, server->size);
	/* In whole seconds, which are too coarse to show that a snapshot was being taken. */
	lb_buffer_printf(&text,
			 "# HELP lookback_loop_silent_seconds Since the recorder's loop last sent "
			 "these. It does so each second.\n"
			 "# TYPE lookback_loop_silent_seconds gauge\n"
			 "lookback_loop_silent_seconds %" PRIu64 "\n",
			 lb_sub_or_zero(lb_now(), server->received + LB_SECOND) / LB_SECOND);
	return text.failed ? MHD_NO : respond(connection, MHD_HTTP_OK, lb_buffer_text(&text));
}

static void forget_client(struct server *server, int fd)
{
	size_t kept = 0;

	for (size_t i = 0; i < server->client_count; i++)
		if (server->clients[i] != fd)
			server->clients[kept++] = server->clients[i];
	server->client_count = kept;
}

/* The oldest client makes room for the newest, so slow ones cannot keep a scraper out. */
static void on_connection(void *context, struct MHD_Connection *connection, void **state,
			  enum MHD_ConnectionNotificationCode what)
{
	struct server *server = context;
	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

	if (what != MHD_CONNECTION_NOTIFY_STARTED) {
		forget_client(server, fd);
		return;
	}
	if (server->client_count == MAX_CLIENTS) {
		shutdown(server->clients[0], SHUT_RDWR);
		forget_client(server, server->clients[0]);
	}
	server->clients[server->client_count++] = fd;
}

static struct MHD_Daemon *start_daemon(struct server *server)
{
	/* Its limit leaves room for clients that were dismissed, and are not yet closed. */
	return MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, server,
				MHD_OPTION_LISTEN_SOCKET, LB_INPUT_FD, MHD_OPTION_NOTIFY_CONNECTION,
				on_connection, server, MHD_OPTION_CONNECTION_LIMIT,
				(unsigned)MAX_CLIENTS + 32, MHD_OPTION_CONNECTION_TIMEOUT,
				(unsigned)IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
				(size_t)MEMORY_A_CLIENT, MHD_OPTION_END);
}

static void serve(struct server *server, struct MHD_Daemon *daemon)
{
	struct pollfd sources[] = {
		{LB_RECORDER_FD, POLLIN},
		{MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN},
	};
	struct lb_rate_limit limit = {0};

	while (receive_text(server, MSG_DONTWAIT)) {
		uint64_t before = lb_read_clock(CLOCK_THREAD_CPUTIME_ID);
		MHD_UNSIGNED_LONG_LONG milliseconds;

		MHD_run(daemon);

		uint64_t cpu_time = lb_read_clock(CLOCK_THREAD_CPUTIME_ID) - before, now = lb_now();

		lb_rate_charge(&limit, now, LB_MIN(PAUSE_PER_CPU_TIME * cpu_time, LONGEST_PAUSE));

		struct timespec pause = lb_timespec(lb_rate_debt(&limit, now));

		/* No events: only the recorder's end cuts the pause short. */
		ppoll(&(struct pollfd){LB_RECORDER_FD}, 1, &pause, NULL);
		poll(sources, LB_COUNT(sources),
		     MHD_get_timeout(daemon, &milliseconds) == MHD_YES ? (int)milliseconds : -1);
	}
}

int main(int argc, char **argv)
{
	static struct server server;

	if (argc == 2 && strcmp(argv[1], "--version") == 0)
		return printf("libmicrohttpd %s\n", MHD_get_version()) < 0 || fflush(stdout);
	if (argc != 1 || !lb_has_recorder()) {
		fputs("lookback-metrics is for lookback record --metrics to run\n", stderr);
		return 2;
	}

	/* It may hold keys that are meant for a hook. */
	for (char **variable = environ; *variable; variable++)
		explicit_bzero(*variable, strlen(*variable));

	struct MHD_Daemon *daemon = lb_confine() ? start_daemon(&server) : NULL;

	if (!daemon)
		perror("lookback-metrics cannot start");
	else if (receive_text(&server, 0))
		serve(&server, daemon);
	/* Not exit(): a sanitizer's last check needs the tracing that we have forbidden. */
	_exit(!daemon);
}
