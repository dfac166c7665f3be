#include "control/client.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "base/io/file.h"
#include "base/text.h"
#include "control/message.h"
#include "control/place.h"
#include "host/proc.h"

/* A recorder that runs may be starved or reading a slow file; one that is stopped will stay so. */
#define ANSWER_SECONDS 30
#define STOPPED_SECONDS 3
#define CONNECT_SECONDS 10
/* While a snapshot is being made, the recorder is asked this often whether it still answers. */
#define PROBE_SECONDS 5
#define MAY_BE_STUCK                                                                               \
	"it is stopped, frozen or stuck; if it must be killed, lookback recover saves its history"

struct place {
	char *path;
	int fd;
};

static void release_place(struct place *place)
{
	free(place->path);
	lb_close(&place->fd);
}

/* Whoever owns the directory can answer in a recorder's place. */
static json_t *printable_copy(json_t *value)
{
	if (json_is_string(value))
		return lb_message_text(json_string_value(value));
	if (!json_is_array(value) && !json_is_object(value))
		return json_incref(value);

	json_auto_t *copy = json_is_array(value) ? json_array() : json_object();
	const char *key;
	json_t *member;

	for (size_t i = 0; i < json_array_size(value); i++)
		if (json_array_append_new(copy, printable_copy(json_array_get(value, i))) < 0)
			return NULL;
	json_object_foreach(value, key, member)
	{
		json_auto_t *name = lb_message_text(key);

		if (json_object_set_new(copy, json_string_value(name), printable_copy(member)) < 0)
			return NULL;
	}
	return json_incref(copy);
}

static struct lb_error *absent(struct lb_error *error)
{
	if (!error->os_error)
		error->os_error = ESRCH;
	return error;
}

static struct lb_error *connect_to(const struct place *directory, int *connected)
{
	struct sockaddr_un address = lb_control_address(directory->fd);
	struct timeval timeout = {.tv_sec = CONNECT_SECONDS};

	*connected = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (*connected >= 0 &&
	    setsockopt(*connected, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
	    connect(*connected, (struct sockaddr *)&address, sizeof(address)) == 0)
		return NULL;
	if (errno == ECONNREFUSED)
		return lb_error_hint(
			absent(lb_error_new("the recorder in %s has died", directory->path)),
			"lookback recover saves what it left");
	if (errno == ENOENT)
		return lb_error_hint(
			absent(lb_error_new("no recorder is running in %s", directory->path)),
			"start one with lookback record, or give its --dir");
	if (errno == EAGAIN)
		return lb_error_hint(
			lb_error_new("the recorder in %s has left many requests unanswered",
				     directory->path),
			MAY_BE_STUCK);
	return lb_error_os(errno, "cannot reach the recorder in %s", directory->path);
}

static bool is_answered(int connection, int seconds)
{
	return poll(&(struct pollfd){connection, POLLIN}, 1, seconds * 1000) > 0;
}

/* By a signal or a debugger. The pid is 0 for a recorder outside our PID namespace. */
static bool is_stopped(pid_t pid)
{
	char state = lb_proc_state(pid);

	return state == 'T' || state == 't';
}

static struct lb_error *await_answer(const struct place *directory, int connection)
{
	struct ucred peer = {0};

	getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	for (int waited = 0, stopped_for = 0; waited < ANSWER_SECONDS; waited++) {
		if (is_answered(connection, 1))
			return NULL;
		stopped_for = is_stopped(peer.pid) ? stopped_for + 1 : 0;
		if (stopped_for == STOPPED_SECONDS)
			return lb_error_hint(
				lb_error_new("the recorder in %s is stopped", directory->path),
				"let it go on with: kill -CONT %d", peer.pid);
	}
	return lb_error_hint(lb_error_new("the recorder in %s did not answer in %d s",
					  directory->path, ANSWER_SECONDS),
			     MAY_BE_STUCK);
}

/* Snapshots are written one at a time beside the loop, which goes on answering others. */
static struct lb_error *await_snapshot(const struct place *directory, int connection)
{
	json_auto_t *request = json_pack("{ss}", "command", "status");

	while (!is_answered(connection, PROBE_SECONDS)) {
		LB_AUTOCLOSE int probe = -1;
		LB_OWNED(lb_error)
		unasked = connect_to(directory, &probe) ?: lb_message_send(probe, request, -1);
		/* A recorder that is ending takes no more requests, but finishes its snapshots. */
		LB_OWNED(lb_error) silence = await_answer(directory, unasked ? connection : probe);

		if (silence && !is_answered(connection, 0))
			return LB_STEAL(silence);
	}
	return NULL;
}

static struct lb_error *error_in(const json_t *reply)
{
	const char *message = json_string_value(json_object_get(reply, "error"));
	const char *hint = json_string_value(json_object_get(reply, "hint"));
	struct lb_error *error = message ? lb_error_new("%s", message) : NULL;

	return hint ? lb_error_hint(error, "%s", hint) : error;
}

struct lb_error *lb_control_ask(const char *directory_path, const json_t *request, json_t **reply,
				int *fd)
{
	LB_CLEANUP(release_place)
	struct place directory = {lb_recorder_directory(directory_path), -1};
	LB_AUTOCLOSE int connection = -1;
	json_auto_t *received = NULL;

	if (!directory.path)
		return lb_error_no_memory();
	LB_TRY(lb_open_recorder_directory(directory.path, &directory.fd));
	LB_TRY(connect_to(&directory, &connection));
	LB_TRY(lb_message_send(connection, request, -1));
	LB_TRY(fd ? await_snapshot(&directory, connection) : await_answer(&directory, connection));
	LB_TRY(lb_error_prefix(lb_message_receive(connection, &received, fd), "the recorder in %s",
			       directory.path));
	*reply = printable_copy(received);
	return *reply ? error_in(*reply) : lb_error_no_memory();
}

static bool holds_lock(int fdinfo_fd, const char *descriptor)
{
	char info[512];

	return lb_read_line(fdinfo_fd, descriptor, info, sizeof(info)) && strstr(info, " FLOCK ");
}

/* The first lock that a recorder takes is on its directory. */
struct lb_error *lb_control_find(pid_t pid, char *path, size_t size)
{
	LB_CLEANUP(lb_closedir) DIR *descriptors = opendir(lb_proc_path(pid, "fdinfo").text);
	struct dirent *entry;
	char name[32] = "";

	if (!descriptors)
		return lb_error_os(errno, "cannot look into process %d", pid);
	while (!*name && (entry = readdir(descriptors)))
		if (holds_lock(dirfd(descriptors), entry->d_name))
			snprintf(name, sizeof(name), "fd/%.20s", entry->d_name);
	if (!*name)
		return lb_error_new("process %d is not a recorder", pid);

	ssize_t length = readlink(lb_proc_path(pid, name).text, path, size - 1);

	if (length < 0)
		return lb_error_os(errno, "cannot look into process %d", pid);
	path[length] = '\0';
	return NULL;
}
