/*
 * The control protocol's messages: one JSON object a packet, on a SOCK_SEQPACKET socket, perhaps
 * with a descriptor. A request has "command"; a reply has "error" if it failed, and
 * may then have "hint".
 */
#pragma once

#include <jansson.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"

#define LB_CONTROL_SOCKET "control"

/* Goes through the descriptor, so that the directory's path may be of any length. */
struct sockaddr_un lb_control_address(int directory_fd);

/* Neither blocks. `fd` is -1 for none. */
struct lb_error *lb_message_send(int socket, const json_t *message, int fd);
/* With a NULL `fd`, a descriptor that came along is closed. */
struct lb_error *lb_message_receive(int socket, json_t **message, int *fd);

/* A JSON string of any text, made printable. */
json_t *lb_message_text(const char *text);
