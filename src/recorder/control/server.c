#include "recorder/control/server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "control/message.h"
#include "recorder/control/status.h"

/* Clients that have yet to say what they want. A new one pushes the oldest out. */
#define MAX_CLIENTS 32

struct client {
	struct lb_watch watch;
	struct lb_control *control;
	int fd;
};

struct lb_control {
	struct lb_recorder *recorder;
	const struct lb_directory *directory;
	struct lb_watch watch;
	int fd;
	struct client clients[MAX_CLIENTS];
	size_t accepted;
};

/* Each either fails, replies, or takes the connection away to reply later. */
typedef struct lb_error *command_handler(struct lb_recorder *recorder, const json_t *request,
					 int *connection);

/* Takes the message. A client that has gone misses nothing. */
static void reply(int connection, json_t *message, int fd)
{
	static const char excuse[] = "{\"error\":\"the recorder is out of memory\"}";
	LB_OWNED(lb_error) error = lb_message_send(connection, message, fd);

	if (error && error->os_error == ENOMEM)
		send(connection, excuse, strlen(excuse), MSG_DONTWAIT | MSG_NOSIGNAL);
	json_decref(message);
}

static void reply_error(int connection, const struct lb_error *error)
{
	reply(connection,
	      json_pack("{soso*}", "error", lb_message_text(error->message), "hint",
			error->hint ? lb_message_text(error->hint) : NULL),
	      -1);
}

static struct lb_error *send_status(struct lb_recorder *recorder, const json_t *request,
				    int *connection)
{
	reply(*connection, lb_recorder_status(recorder), -1);
	return NULL;
}

static struct lb_error *pause_sampling(struct lb_recorder *recorder, const json_t *request,
				       int *connection)
{
	lb_capture_pause(&recorder->capture, true);
	return send_status(recorder, request, connection);
}

static struct lb_error *resume_sampling(struct lb_recorder *recorder, const json_t *request,
					int *connection)
{
	lb_capture_pause(&recorder->capture, false);
	return send_status(recorder, request, connection);
}

static struct lb_error *reload_config(struct lb_recorder *recorder, const json_t *request,
				      int *connection)
{
	if (!recorder->reload)
		return lb_error_new("this recorder has no config to reload");
	LB_TRY(recorder->reload(recorder));
	return send_status(recorder, request, connection);
}

/* The snapshot goes back as a descriptor, so the client's disk is the client's own problem. */
static void send_snapshot(void *context, struct lb_save *save)
{
	LB_AUTOCLOSE int connection = (intptr_t)context;

	if (save->error)
		reply_error(connection, save->error);
	else
		reply(connection,
		      json_pack("{sosI}", "summary", lb_message_text(lb_summarize_save(save).text),
				"newest", (json_int_t)save->excerpt->stretch),
		      save->fd);
}

static struct lb_error *take_snapshot(struct lb_recorder *recorder, const json_t *request,
				      int *connection)
{
	json_int_t last = json_integer_value(json_object_get(request, "last"));
	struct lb_save save = {.since = last > 0 ? lb_sub_or_zero(lb_now(), last) : 0,
			       .skips_ongoing = json_is_false(json_object_get(request, "ongoing")),
			       .is_unsealed = json_is_true(json_object_get(request, "unsealed")),
			       .is_nameless = true,
			       .scratch_directory = recorder->scratch_directory,
			       .done = send_snapshot,
			       .context = (void *)(intptr_t)lb_steal_fd(connection)};

	lb_recorder_submit(recorder, save);
	return NULL;
}

static const struct {
	const char *name;
	command_handler *handle;
} commands[] = {
	{"status", send_status},     {"snap", take_snapshot},	{"pause", pause_sampling},
	{"resume", resume_sampling}, {"reload", reload_config},
};

static struct lb_error *serve(struct lb_recorder *recorder, int *connection)
{
	json_auto_t *request = NULL;

	/* A client that has given up has told its user that nothing was done. */
	if (poll(&(struct pollfd){.fd = *connection}, 1, 0) > 0)
		return NULL;
	LB_TRY(lb_message_receive(*connection, &request, NULL));

	const char *name = json_string_value(json_object_get(request, "command"));

	for (size_t i = 0; name && i < LB_COUNT(commands); i++)
		if (strcmp(name, commands[i].name) == 0)
			return commands[i].handle(recorder, request, connection);
	return lb_error_new("this recorder, version %s, does not know that command", LB_VERSION);
}

static int take_connection(struct client *client)
{
	if (client->fd >= 0)
		lb_loop_remove(&client->control->recorder->loop, client->fd);
	return lb_steal_fd(&client->fd);
}

static void hang_up(struct client *client)
{
	int connection = take_connection(client);

	lb_close(&connection);
}

static struct lb_error *on_request(struct lb_watch *watch)
{
	struct client *client = LB_CONTAINER_OF(watch, struct client, watch);
	LB_AUTOCLOSE int connection = take_connection(client);
	LB_OWNED(lb_error) error = serve(client->control->recorder, &connection);

	if (error)
		reply_error(connection, error);
	return NULL;
}

static struct lb_error *on_connection(struct lb_watch *watch)
{
	struct lb_control *control = LB_CONTAINER_OF(watch, struct lb_control, watch);
	struct client *client = &control->clients[control->accepted++ % MAX_CLIENTS];

	hang_up(client);
	client->fd = accept4(control->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	/* Out of descriptors, the socket stays ready: don't spin on it. */
	if (client->fd < 0 && errno != EAGAIN)
		usleep(10000);
	if (client->fd >= 0 && lb_note_error(&control->recorder->meta.notes,
					     lb_loop_add(&control->recorder->loop, client->fd,
							 EPOLLIN, &client->watch)))
		hang_up(client);
	return NULL;
}

/* Any other kind of file with its name is not ours. */
static void remove_socket(const struct lb_directory *directory)
{
	struct stat status;

	if (fstatat(directory->fd, LB_CONTROL_SOCKET, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISSOCK(status.st_mode))
		unlinkat(directory->fd, LB_CONTROL_SOCKET, 0);
}

struct lb_error *lb_control_listen(struct lb_recorder *recorder,
				   const struct lb_directory *directory, struct lb_control **made)
{
	struct lb_control *control = *made = calloc(1, sizeof(*control));
	struct sockaddr_un address = lb_control_address(directory->fd);

	if (!control)
		return lb_error_no_memory();
	*control = (struct lb_control){recorder, directory, {on_connection}};
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		control->clients[i] = (struct client){{on_request}, control, -1};
	remove_socket(directory);
	control->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* The socket's own mode becomes its file's. */
	if (control->fd < 0 || fchmod(control->fd, 0600) < 0 ||
	    bind(control->fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(control->fd, MAX_CLIENTS) < 0)
		return lb_error_os(errno, "cannot listen on %s/" LB_CONTROL_SOCKET,
				   directory->path);
	return lb_loop_add(&recorder->loop, control->fd, EPOLLIN, &control->watch);
}

void lb_control_free(struct lb_control *control)
{
	if (!control)
		return;
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		hang_up(&control->clients[i]);
	remove_socket(control->directory);
	lb_loop_remove(&control->recorder->loop, control->fd);
	lb_close(&control->fd);
	free(control);
}
