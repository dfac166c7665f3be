#include "control/message.h"

#include <stdio.h>
#include <sys/socket.h>

#include "base/json_parse.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_MESSAGE (128 * LB_KIB)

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

static ssize_t receive_packet(int socket, struct msghdr *packet)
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

	ssize_t size = receive_packet(socket, &packet);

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
