#include "confined/session.h"

#include <ctype.h>
#include <sys/socket.h>

#include "base/collections/hash.h"
#include "base/shortage.h"
#include "base/text.h"

/* For one call. The largest tables that the parser's limits allow take about half of it. */
#define MAX_CPU_TIME (4 * LB_SECOND)
#define LOOK_INTERVAL (100 * LB_MILLISECOND)
#define MAX_ERRNO 4095

static struct lb_error *lose(struct lb_parser_session *session, const char *fate)
{
	lb_parser_process_end(session->process, fate);
	session->loss = LB_PARSER_LOST_DURING;
	return lb_error_new("its parser %s", lb_parser_process_fate(session->process));
}

/* Time on the clock would blame a parser for a slow disk. */
static struct lb_error *await_answer(struct lb_parser_session *session, uint64_t deadline)
{
	uint64_t cpu_limit = 0;

	while (!lb_await_message(session->socket, lb_now() + LOOK_INTERVAL)) {
		uint64_t cpu_time = lb_parser_process_cpu_time(session->process);

		cpu_limit = cpu_limit ?: cpu_time + MAX_CPU_TIME;
		if (lb_parser_process_fate(session->process) || cpu_time > cpu_limit ||
		    lb_now() > deadline)
			return lose(session, LB_PARSER_HUNG);
	}
	return NULL;
}

static bool is_sound(const struct lb_answer *answer)
{
	return (uint32_t)answer->os_error <= MAX_ERRNO && (uint32_t)answer->shortage <= MAX_ERRNO &&
	       lb_is_string_of(answer->failure, sizeof(answer->failure), isprint);
}

/* *size is the room at `body`, and becomes what was put there. */
static struct lb_error *receive(struct lb_parser_session *session, uint64_t deadline, void *body,
				size_t *size)
{
	struct lb_answer answer;
	struct iovec parts[] = {{&answer, sizeof(answer)}, {body, *size}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = LB_COUNT(parts)};

	LB_TRY(await_answer(session, deadline));

	ssize_t received = recvmsg(session->socket, &message, MSG_DONTWAIT);

	if (received <= 0)
		return lose(session, LB_PARSER_CRASHED);
	if ((size_t)received < sizeof(answer) || message.msg_flags & MSG_TRUNC ||
	    !is_sound(&answer))
		return lose(session, LB_PARSER_LIED);
	*size = received - sizeof(answer);
	if (answer.os_error == ENOMEM || answer.os_error == EAGAIN || answer.shortage == ENOMEM) {
		session->loss = LB_PARSER_LOST_DURING;
		return lb_error_new("its parser " LB_PARSER_FULL);
	}
	if (answer.shortage)
		lb_notice_failure(answer.shortage);
	errno = answer.os_error;
	return answer.failure[0] ? lb_error_new("%s", answer.failure) : NULL;
}

/* It takes over `fd`. A child of ours that inherited it could hang in closing it. */
static struct lb_error *send_call(struct lb_parser_session *session, const struct lb_call *call,
				  size_t body_size, int fd)
{
	size_t size = offsetof(struct lb_call, span) + body_size;
	int failure = lb_send_with_fd(session->socket, call, size, fd) ? 0 : errno;

	lb_close(&fd);
	if (failure == EPIPE || failure == ECONNRESET)
		return lose(session, LB_PARSER_CRASHED);
	return failure ? lb_error_os(failure, "cannot reach its parser") : NULL;
}

/* For an answer whose body has one size. */
static struct lb_error *ask(struct lb_parser_session *session, enum lb_call_kind kind, int fd,
			    void *body, size_t wanted)
{
	size_t size = wanted;

	LB_TRY(send_call(session, &(struct lb_call){kind}, 0, fd));
	LB_TRY(receive(session, LB_FOREVER, body, &size));
	return size == wanted ? NULL : lose(session, LB_PARSER_LIED);
}

static size_t parse_jit_lines(const struct lb_jit_parser *parser, int fd,
			      const struct lb_jit_span *span, struct lb_jit_lines *reply)
{
	struct lb_parser_session *session =
		LB_CONTAINER_OF(parser, struct lb_parser_session, jit_parser);
	size_t size = sizeof(*reply);
	struct lb_error *error =
		send_call(session, &(struct lb_call){LB_CALL_JIT_LINES, .span = *span},
			  sizeof(*span), -1)
			?: receive(session, LB_FOREVER, reply, &size);

	if (!error)
		return size;

	/* The caller is to make nothing of a lost parser, as of a file that has shrunk. */
	int cause = session->loss ? ENODATA : errno;

	if (session->loss)
		lb_error_keep_first(&session->error, error);
	else
		lb_error_free(error);
	errno = cause;
	return 0;
}

static struct lb_error *connect_to_thread(struct lb_parser_session *session)
{
	struct lb_order order = {.kind = LB_ORDER_SESSION};
	uint64_t deadline = lb_now() + LB_PARSER_REPLY_TIME;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return lb_error_os(errno, "cannot reach its parser");
	session->socket = ends[0];

	LB_AUTOCLOSE int theirs = ends[1];

	while (!lb_send_with_fd(lb_parser_process_socket(session->process), &order,
				lb_order_size(&order), theirs)) {
		if (errno == EPIPE || errno == ECONNRESET)
			return lose(session, LB_PARSER_CRASHED);
		if (errno != EAGAIN)
			return lb_error_os(errno, "cannot reach its parser");
		if (lb_now() > deadline)
			return lose(session, LB_PARSER_HUNG);
		usleep(1000);
	}
	lb_close(&theirs);
	return receive(session, deadline, NULL, &(size_t){0});
}

struct lb_error *lb_session_begin(struct lb_parser_session *session,
				  struct lb_parser_process *process, int fd)
{
	LB_AUTOCLOSE int file = fd;

	*session = (struct lb_parser_session){{parse_jit_lines}, process, -1};
	LB_TRY(lb_parser_process_start(process));

	struct lb_error *error = connect_to_thread(session);

	if (session->loss && lb_parser_process_fate(process))
		session->loss = LB_PARSER_LOST_BEFORE;
	return error || file < 0 ? error
				 : ask(session, LB_CALL_TAKE_FILE, lb_steal_fd(&file), NULL, 0);
}

void lb_session_end(struct lb_parser_session *session)
{
	lb_close(&session->socket);
	lb_error_free(LB_STEAL(session->error));
}

struct lb_error *lb_session_fingerprint(struct lb_parser_session *session, uint64_t *contents)
{
	uint64_t words[2];

	LB_TRY(ask(session, LB_CALL_FINGERPRINT, -1, words, sizeof(words)));
	*contents = lb_hash_bytes(words, sizeof(words));
	return NULL;
}

struct trial {
	struct lb_parser_session *session;
	uint64_t (*identify)(int fd);
	uint64_t identity;
	struct lb_error *error;
};

static bool try_debug_file(void *context, int fd)
{
	struct trial *trial = context;
	uint8_t belongs = false;

	trial->identity = trial->identify(fd);
	trial->error = ask(trial->session, LB_CALL_TRY_DEBUG_FILE, fd, &belongs, sizeof(belongs));
	return trial->error || belongs;
}

struct lb_error *lb_session_find_debug_file(struct lb_parser_session *session,
					    const struct lb_debug_search *search,
					    uint64_t (*identify)(int fd), uint64_t *identity)
{
	struct trial trial = {session, identify};
	struct lb_debug_clues clues;

	LB_TRY(ask(session, LB_CALL_DEBUG_CLUES, -1, &clues, sizeof(clues)));
	if (!lb_debug_clues_check(&clues))
		return lose(session, LB_PARSER_LIED);
	*identity =
		lb_search_debug_files(search, &clues, try_debug_file, &trial) ? trial.identity : 0;
	return trial.error;
}

struct lb_error *lb_session_load(struct lb_parser_session *session, uint64_t number,
				 const char *wanted_names)
{
	struct lb_call call = {LB_CALL_LOAD, number};

	lb_copy_text(call.wanted_names, sizeof(call.wanted_names), wanted_names);
	LB_TRY(send_call(session, &call, strlen(call.wanted_names) + 1, -1));
	return receive(session, LB_FOREVER, NULL, &(size_t){0});
}

size_t lb_session_ask(struct lb_parser_session *session, struct lb_piece_request request,
		      struct lb_piece *reply)
{
	struct lb_call call = {LB_CALL_PIECE, .request = request};
	size_t size = sizeof(*reply);

	lb_error_keep_first(&session->error, send_call(session, &call, sizeof(request), -1)
						     ?: receive(session, LB_FOREVER, reply, &size));
	return session->error ? 0 : size;
}
