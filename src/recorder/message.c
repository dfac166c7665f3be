#include "recorder/message.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/json_parse.h"
#include "base/text.h"
#include "base/units.h"
#include "recorder/directory.h"

#define MAX_MESSAGE (128 * LB_KIB)
#define ANSWER_SECONDS 30

union descriptor_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

struct sockaddr_un lb_control_address(int directory_fd)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" LB_CONTROL_SOCKET,
		 directory_fd);
	return address;
}

struct lb_error *lb_message_send(int socket, const json_t *message, int fd)
{
	LB_AUTOFREE char *text = message ? json_dumps(message, JSON_COMPACT) : NULL;
	union descriptor_space space = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};

	if (!text)
		return lb_error_no_memory();

	struct iovec body = {text, strlen(text)};
	struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};

	if (fd >= 0) {
		memcpy(CMSG_DATA(&space.header), &fd, sizeof(fd));
		packet.msg_control = &space;
		packet.msg_controllen = sizeof(space);
	}
	if (sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return lb_error_os(errno, "cannot send a message");
	return NULL;
}

ssize_t lb_receive_packet(int socket, struct msghdr *packet)
{
	const int flags = MSG_DONTWAIT | MSG_CMSG_CLOEXEC;
	ssize_t size = recvmsg(socket, packet, flags);

	/* It left something of ours unread. That is reported once, ahead of what it sent. */
	return size < 0 && errno == ECONNRESET ? recvmsg(socket, packet, flags) : size;
}

struct lb_error *lb_message_receive(int socket, json_t **message, int *fd)
{
	LB_AUTOFREE char *text = malloc(MAX_MESSAGE);
	union descriptor_space space;
	struct iovec body = {text, MAX_MESSAGE};
	struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};

	if (!text)
		return lb_error_no_memory();
	if (fd) {
		packet.msg_control = &space;
		packet.msg_controllen = sizeof(space);
	}

	ssize_t size = lb_receive_packet(socket, &packet);

	if (size <= 0)
		return lb_error_os(size ? errno : ECONNRESET, "no message came");
	if (packet.msg_flags & MSG_TRUNC)
		return lb_error_new("the message is longer than the limit of %s",
				    lb_format_size(MAX_MESSAGE).text);
	if (fd && packet.msg_flags & MSG_CTRUNC)
		return lb_error_os(EMFILE, "cannot take the file that came with the message");
	if (fd && packet.msg_controllen >= CMSG_LEN(sizeof(int)))
		memcpy(fd, CMSG_DATA(&space.header), sizeof(*fd));
	*message = lb_parse_json(text, size, 0);
	if (!*message && errno == ENOMEM)
		return lb_error_no_memory();
	return json_is_object(*message) ? NULL : lb_error_new("the message is not a JSON object");
}

json_t *lb_message_text(const char *text)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer printable = {0};

	lb_put_printable(&printable, text);
	return json_string(lb_buffer_text(&printable));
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

static struct lb_error *connect_to(const struct lb_directory *directory, int *connected)
{
	struct sockaddr_un address = lb_control_address(directory->fd);
	struct timeval patience = {.tv_sec = ANSWER_SECONDS};

	*connected = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (*connected >= 0 &&
	    setsockopt(*connected, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
	    connect(*connected, (struct sockaddr *)&address, sizeof(address)) == 0)
		return NULL;
	if (errno == ECONNREFUSED)
		return lb_error_hint(lb_error_new("the recorder in %s has died", directory->path),
				     "lookback recover saves what it left");
	if (errno == ENOENT)
		return lb_error_hint(lb_error_new("no recorder is running in %s", directory->path),
				     "start one with lookback record, or give its --dir");
	return lb_error_os(errno, "cannot reach the recorder in %s", directory->path);
}

struct lb_error *lb_control_ask(const char *directory_path, const json_t *request, json_t **reply,
				int *fd)
{
	LB_CLEANUP(lb_directory_release) struct lb_directory directory = {0};
	LB_AUTOCLOSE int connection = -1;
	json_auto_t *received = NULL;

	LB_TRY(lb_directory_open(&directory, directory_path));
	LB_TRY(connect_to(&directory, &connection));
	LB_TRY(lb_message_send(connection, request, -1));
	if (poll(&(struct pollfd){connection, POLLIN}, 1, ANSWER_SECONDS * 1000) <= 0)
		return lb_error_hint(lb_error_new("the recorder in %s did not answer in %d s",
						  directory.path, ANSWER_SECONDS),
				     "is it stopped?");
	LB_TRY(lb_error_prefix(lb_message_receive(connection, &received, fd), "the recorder in %s",
			       directory.path));
	if (!(*reply = printable_copy(received)))
		return lb_error_no_memory();

	const char *failure = json_string_value(json_object_get(*reply, "error"));

	return failure ? lb_error_new("%s", failure) : NULL;
}
