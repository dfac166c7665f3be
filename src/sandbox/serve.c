#include "sandbox/serve.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/background_job.h"
#include "base/shortage.h"
#include "base/text.h"
#include "binary/bundle.h"
#include "confined/protocol.h"
#include "elf/debug/debug_file.h"
#include "elf/fingerprint.h"
#include "elf/jit_text.h"
#include "elf/reply.h"
#include "sandbox/enter.h"

#define RECORDER_FD STDOUT_FILENO

struct session {
	int socket;
	int fd;
	int debug_fd;
	struct lb_parser *parser; /* the recorder gives no order about it while this lasts */
	struct {
		struct lb_answer head;
		union {
			struct lb_fingerprint fingerprint;
			struct lb_debug_clues clues;
			uint8_t belongs;
			struct lb_piece piece;
			struct lb_jit_lines lines;
		};
	} answer;
	size_t body_size;
};

/* Sessions add to it, and use what they added only under the lock. */
static struct lb_map parsers;
static pthread_mutex_t parsers_lock = PTHREAD_MUTEX_INITIALIZER;

/* Sets *fd to the descriptor that came with the message, or to -1. */
static ssize_t receive(int socket, void *bytes, size_t size, int *fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(*fd))];
	struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};
	ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, 0));

	*fd = -1;
	if (received > 0 && CMSG_FIRSTHDR(&message))
		memcpy(fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(*fd));
	return received;
}

static bool send_bytes(int socket, const void *bytes, size_t size)
{
	return TEMP_FAILURE_RETRY(write(socket, bytes, size)) >= 0;
}

static struct lb_error *load(struct session *session, const struct lb_call *call)
{
	uint64_t shortages = lb_shortage_count();
	LB_OWNED(lb_parser) parser = NULL;

	LB_TRY(session->fd < 0 ? lb_parser_new_for_vdso(&parser)
			       : lb_parser_new(session->fd, session->debug_fd, false, &parser));
	if (session->fd >= 0)
		LB_TRY(lb_parser_find_names(parser, session->fd, call->wanted_names));
	if (lb_shortage_since(shortages) == ENOMEM)
		return lb_error_no_memory();
	pthread_mutex_lock(&parsers_lock);
	if (lb_map_put_pointer(&parsers, call->binary, parser))
		session->parser = LB_STEAL(parser);
	pthread_mutex_unlock(&parsers_lock);
	return parser ? lb_error_no_memory() : NULL;
}

static struct lb_error *run_call(struct session *session, const struct lb_call *call, int *fd)
{
	if (*fd < 0 && (call->kind == LB_CALL_TAKE_FILE || call->kind == LB_CALL_TRY_DEBUG_FILE))
		return lb_error_os(EMFILE, "its parser cannot take it");
	switch (call->kind) {
	case LB_CALL_TAKE_FILE:
		session->fd = lb_steal_fd(fd);
		return NULL;
	case LB_CALL_FINGERPRINT:
		session->body_size = sizeof(session->answer.fingerprint);
		return lb_binary_fingerprint(session->fd, &session->answer.fingerprint);
	case LB_CALL_DEBUG_CLUES:
		session->body_size = sizeof(session->answer.clues);
		lb_binary_debug_clues(session->fd, &session->answer.clues);
		return NULL;
	case LB_CALL_TRY_DEBUG_FILE:
		session->body_size = sizeof(session->answer.belongs);
		session->answer.belongs = lb_is_linked_debug_file_of(session->fd, *fd);
		if (session->answer.belongs)
			session->debug_fd = lb_steal_fd(fd);
		return NULL;
	case LB_CALL_LOAD:
		return load(session, call);
	case LB_CALL_PIECE:
		pthread_mutex_lock(&parsers_lock);
		session->body_size =
			lb_parser_reply(session->parser, call->request, &session->answer.piece);
		pthread_mutex_unlock(&parsers_lock);
		return NULL;
	default:
		session->body_size = lb_jit_text_parser.parse(&lb_jit_text_parser, session->fd,
							      &call->span, &session->answer.lines);
		return session->body_size ? NULL : lb_error_os(errno, "cannot read the file");
	}
}

static struct lb_answer answer_of(const struct lb_error *error, int shortage)
{
	struct lb_answer answer = {error ? error->os_error : 0, shortage};

	lb_copy_text(answer.failure, sizeof(answer.failure), error ? error->message : "");
	return answer;
}

static bool answer_call(struct session *session)
{
	struct lb_call call;
	LB_AUTOCLOSE int fd = -1;

	if (receive(session->socket, &call, sizeof(call), &fd) <= 0)
		return false;
	session->body_size = 0;

	uint64_t shortages = lb_shortage_count();
	LB_OWNED(lb_error) error = run_call(session, &call, &fd);

	session->answer.head = answer_of(error, lb_shortage_since(shortages));
	return send_bytes(session->socket, &session->answer,
			  sizeof(session->answer.head) + (error ? 0 : session->body_size));
}

static void run_session(void *socket)
{
	struct session session;

	session.socket = (intptr_t)socket - 1;
	session.fd = session.debug_fd = -1;
	session.parser = NULL;
	if (send_bytes(session.socket, &(struct lb_answer){0}, sizeof(struct lb_answer)))
		while (answer_call(&session))
			continue;
	close(session.socket);
	lb_close(&session.fd);
	lb_close(&session.debug_fd);
}

static void start_session(int socket)
{
	struct lb_background_job *job;
	LB_OWNED(lb_error)
	error = lb_background_job_new(run_session, NULL, (void *)((intptr_t)socket + 1), &job)
			?: lb_background_job_start(job);

	lb_background_job_free(job);
	if (!error)
		return;

	struct lb_answer answer = answer_of(error, 0);

	send_bytes(socket, &answer, sizeof(answer));
	close(socket);
}

static struct lb_parser *find_parser(uint64_t number, bool to_forget)
{
	pthread_mutex_lock(&parsers_lock);

	struct lb_parser *parser = lb_map_get_pointer(&parsers, number);

	if (to_forget)
		lb_map_remove(&parsers, number);
	pthread_mutex_unlock(&parsers_lock);
	return parser;
}

static void send_pieces(const struct lb_order *order)
{
	static struct lb_bundle bundle;
	struct lb_parser *parser = find_parser(order->binary, false);
	struct lb_piece piece;

	bundle.size = 0;
	for (size_t i = 0; i < order->count; i++) {
		lb_parser_reply(parser, order->requests[i], &piece);
		lb_bundle_add(&bundle, order->requests[i].kind, &piece);
	}
	send_bytes(RECORDER_FD, bundle.words, bundle.size);
}

static void take_orders(void)
{
	struct lb_order order;
	int fd;

	while (receive(RECORDER_FD, &order, sizeof(order), &fd) > 0) {
		if (order.kind == LB_ORDER_PIECE) {
			send_pieces(&order);
		} else if (order.kind == LB_ORDER_FORGET) {
			lb_parser_free(find_parser(order.binary, true));
			malloc_trim(0);
		} else if (fd >= 0) {
			start_session(fd);
		}
	}
}

void lb_serve_if_parser(char **argv)
{
	if (!argv[0] || strcmp(argv[0], LB_PARSER_PROGRAM) != 0)
		return;
	prctl(PR_SET_NAME, LB_PARSER_PROGRAM);
	/* Left to adapt, malloc would keep the space of every large buffer that was ever freed. */
	mallopt(M_MMAP_THRESHOLD, 256 * LB_KIB);
	mallopt(M_ARENA_MAX, 1);

	const char *step = lb_sandbox_enter();
	struct lb_greeting greeting = {step ? errno ?: EPERM : 0};

	lb_copy_text(greeting.step, sizeof(greeting.step), step ?: "");
	if (send_bytes(RECORDER_FD, &greeting, sizeof(greeting)) && !step)
		take_orders();
	_exit(!!step);
}
