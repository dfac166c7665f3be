/* A binary whose parser runs in a child process, so that nothing but bytes can pass between them.
 */
#pragma once

#include <sys/socket.h>
#include <sys/wait.h>

#include "binary/binary.h"
#include "check.h"
#include "elf/reply.h"

struct forked_parser {
	pid_t pid;
	int socket;
};

static size_t requests_to_children;

static inline size_t ask_child(void *context, struct lb_piece_request request,
			       struct lb_piece *reply)
{
	struct forked_parser *child = context;

	requests_to_children++;
	send(child->socket, &request, sizeof(request), MSG_NOSIGNAL);

	ssize_t size = recv(child->socket, reply, sizeof(*reply), 0);

	return LB_MAX(size, 0);
}

static inline void end_child(void *context)
{
	struct forked_parser *child = context;

	shutdown(child->socket, SHUT_RDWR);
	close(child->socket);
	waitpid(child->pid, NULL, 0);
	free(child);
}

/* The parser is made after the fork: no address in it means anything to the parent. */
static inline void serve(int socket, int fd)
{
	struct lb_piece_request request;
	struct lb_parser *parser;
	struct lb_piece reply;

	if (fd < 0 ? lb_parser_new_for_vdso(&parser) : lb_parser_new(fd, -1, false, &parser))
		_exit(1);
	while (recv(socket, &request, sizeof(request), 0) == sizeof(request))
		send(socket, &reply, lb_parser_reply(parser, request, &reply), MSG_NOSIGNAL);
	_exit(0);
}

/* An `fd` of -1 stands for the vdso. */
static inline struct lb_binary *open_in_child(int fd)
{
	struct forked_parser *child = malloc(sizeof(*child));
	struct lb_binary *binary;
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	*child = (struct forked_parser){fork(), ends[0]};
	assert_true(child->pid >= 0);
	close(ends[!!child->pid]);
	if (!child->pid)
		serve(ends[1], fd);
	assert_ok(lb_binary_new(&(struct lb_piece_source){ask_child, end_child, child}, &binary));
	return binary;
}
