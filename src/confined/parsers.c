#include "confined/parsers.h"

#include <stdatomic.h>
#include <sys/socket.h>

#include "base/shortage.h"
#include "binary/bundle.h"
#include "binary/tables.h"

#define MAX_PROCESSES 48
/* Fewer than a socket holds. */
#define MAX_SENT 96
#define MAX_ATTEMPTS 5
#define REQUESTS_FOR_A_FRAME 3
#define MAX_SPARE 1024
#define SUSPECT_FOR (10 * LB_MINUTE)
#define TIME_TO_DIE (250 * LB_MILLISECOND)

struct lb_running_parser {
	uint64_t key;
	lb_tenant_id tenant;
	struct lb_parser_process *process;
};

/* The source of one binary's pieces. */
struct remote {
	struct lb_parsers *parsers;
	struct lb_parser_process *process;
	uint64_t number;
	const struct lb_binary *binary;
	struct lb_parser_session *session; /* only while the binary is being made */
	lb_tenant_id tenant;
	size_t sent;
	bool has_missed;
	bool is_suspect;
};

struct lb_sent_request {
	struct lb_parser_process *process;
	struct remote *remote; /* NULL once it has been freed */
	lb_tenant_id tenant;
	struct lb_piece_request request;
	uint64_t since; /* when its turn came, at the earliest */
};

struct lb_expected_offset {
	uint64_t binary;
	uint64_t offset;
};

/* Checked, and not yet in its binary's table: that may change only while it asks. */
struct lb_spare_piece {
	uint64_t binary;
	uint32_t kind;
	struct lb_piece *piece;
};

/* Processes */

static void suspect(struct lb_parsers *parsers, lb_tenant_id tenant)
{
	lb_map_put(&parsers->suspects, tenant, lb_now() + SUSPECT_FOR);
}

bool lb_parsers_try_again(struct lb_parsers *parsers, struct lb_parser_trial *trial,
			  enum lb_parser_loss loss, uint64_t identity)
{
	if (!loss || ++trial->attempts >= MAX_ATTEMPTS)
		return false;
	if (loss == LB_PARSER_LOST_BEFORE)
		return true;
	if (trial->isolation)
		return false;
	trial->isolation = identity | 2;
	suspect(parsers, trial->tenant);
	return true;
}

struct lb_error *lb_parsers_get(struct lb_parsers *parsers, const struct lb_parser_trial *trial,
				struct lb_parser_process **process, uint64_t *chosen)
{
	lb_tenant_id tenant = trial->tenant;
	uint64_t tenants = lb_map_get(&parsers->suspects, tenant) ? lb_hash_u64(tenant) | 1 : 0;
	uint64_t key = *chosen = trial->isolation ?: tenants;
	size_t held = 0;

	lb_vector_for_each(each, &parsers->running) {
		if (each->key == key && !lb_parser_process_fate(each->process)) {
			*process = lb_parser_process_hold(each->process);
			return NULL;
		}
		held += each->key && each->tenant == tenant;
	}
	if (key && !lb_share_admits(held, 1, parsers->running.count, MAX_PROCESSES))
		return lb_error_new("too many files have crashed or hung their parsers");
	if (!lb_vector_reserve(&parsers->running, parsers->running.count + 1))
		return lb_error_no_memory();
	LB_TRY(lb_parser_process_new(process));
	parsers->running.items[parsers->running.count++] =
		(struct lb_running_parser){key, tenant, lb_parser_process_hold(*process)};
	return NULL;
}

/* Replies */

static size_t size_of(const struct lb_piece *piece)
{
	return LB_PIECE_HEADER_SIZE + piece->body_size;
}

static void drop_spares(struct lb_parsers *parsers)
{
	lb_vector_for_each(spare, &parsers->spare)
		free(spare->piece);
	parsers->spare.count = 0;
}

static void keep_spare(void *context, enum lb_piece_kind kind, const struct lb_piece *piece)
{
	const struct remote *remote = context;
	struct lb_parsers *parsers = remote->parsers;
	struct lb_piece *copy = lb_watched(malloc(size_of(piece)));

	if (parsers->spare.count == MAX_SPARE)
		drop_spares(parsers);
	if (copy &&
	    lb_vector_push(&parsers->spare, (struct lb_spare_piece){remote->number, kind, copy}))
		memcpy(copy, piece, size_of(piece));
	else
		free(copy);
}

/* Gives its size, or 0. */
static size_t take_spare(const struct remote *remote, struct lb_piece_request request,
			 struct lb_piece *reply)
{
	struct lb_parsers *parsers = remote->parsers;

	for (size_t i = parsers->spare.count; i--;) {
		struct lb_spare_piece spare = parsers->spare.items[i];

		if (spare.binary != remote->number || spare.kind != request.kind ||
		    !lb_piece_covers(spare.piece, request.offset))
			continue;
		memcpy(reply, spare.piece, size_of(spare.piece));
		free(spare.piece);
		lb_vector_swap_remove(&parsers->spare, i);
		return size_of(reply);
	}
	return 0;
}

static struct lb_sent_request *oldest_sent(const struct lb_parsers *parsers,
					   const struct lb_parser_process *process)
{
	lb_vector_for_each(sent, &parsers->sent)
		if (sent->process == process)
			return sent;
	return NULL;
}

static void remove_sent(struct lb_parsers *parsers, const struct lb_sent_request *unwanted)
{
	struct lb_parser_process *process = unwanted->process;

	if (unwanted->remote)
		unwanted->remote->sent--;
	lb_vector_remove_if(sent, &parsers->sent, sent == unwanted);

	struct lb_sent_request *next = oldest_sent(parsers, process);

	if (next)
		next->since = lb_now();
}

/* False if no request has been answered by `until`. */
static bool receive(struct lb_parsers *parsers, struct lb_parser_process *process, uint64_t until)
{
	const struct lb_sent_request *sent = oldest_sent(parsers, process);
	int socket = lb_parser_process_socket(process);
	struct lb_bundle bundle;

	if (!sent || lb_parser_process_fate(process))
		return false;

	if (!lb_await_message(socket, until)) {
		if (lb_now() > sent->since + LB_PARSER_REPLY_TIME)
			lb_parser_process_end(process, LB_PARSER_HUNG);
		return false;
	}

	ssize_t size = recv(socket, bundle.words, sizeof(bundle.words), MSG_DONTWAIT);

	bundle.size = LB_MAX(size, 0);
	if (!bundle.size ||
	    (sent->remote && !lb_bundle_read(&bundle, sent->request, keep_spare, sent->remote))) {
		lb_parser_process_end(process, bundle.size ? LB_PARSER_LIED : LB_PARSER_CRASHED);
		return false;
	}
	remove_sent(parsers, sent);
	return true;
}

/* Requests */

static bool is_sent(const struct remote *remote, struct lb_piece_request request)
{
	lb_vector_for_each(sent, &remote->parsers->sent)
		if (sent->remote == remote && sent->request.kind == request.kind &&
		    sent->request.offset == request.offset)
			return true;
	return false;
}

static void add_request(struct lb_order *order, const struct lb_binary *binary,
			struct lb_piece_request request)
{
	struct lb_piece_request function = {request.offset, LB_PIECE_FUNCTION};
	struct lb_piece_request name = {request.offset, LB_PIECE_NAME};

	order->requests[order->count++] = request;
	if ((request.kind != LB_PIECE_RULE && request.kind != LB_PIECE_FUNCTION) ||
	    !lb_binary_lacks(binary, function))
		return;
	if (request.kind != function.kind)
		order->requests[order->count++] = function;
	if (lb_binary_lacks(binary, name))
		order->requests[order->count++] = name;
}

/* True if it has been dealt with. */
static bool add_expected(struct lb_order *order, const struct remote *remote,
			 const struct lb_expected_offset *expected)
{
	struct lb_piece_request rule = {expected->offset, LB_PIECE_RULE};

	if (expected->binary != remote->number ||
	    order->count + REQUESTS_FOR_A_FRAME > LB_MAX_ORDER)
		return false;
	if (lb_binary_lacks(remote->binary, rule))
		add_request(order, remote->binary, rule);
	return true;
}

static void fill_order(struct lb_order *order, const struct remote *remote,
		       struct lb_piece_request request)
{
	struct lb_parsers *parsers = remote->parsers;

	if (!parsers->has_foreseen && parsers->foresee)
		parsers->foresee(parsers->context);
	parsers->has_foreseen = true;
	add_request(order, remote->binary, request);
	lb_vector_remove_if(expected, &parsers->expected, add_expected(order, remote, expected));
}

static void send_request(struct remote *remote, struct lb_piece_request request)
{
	struct lb_parsers *parsers = remote->parsers;
	struct lb_order order = {remote->number, LB_ORDER_PIECE};
	size_t held = 0, total = 0;

	lb_vector_for_each(sent, &parsers->sent) {
		total += sent->process == remote->process;
		held += sent->process == remote->process && sent->tenant == remote->tenant;
	}
	if (!lb_share_admits(held, 1, total, MAX_SENT) ||
	    !lb_vector_reserve(&parsers->sent, parsers->sent.count + 1))
		return;
	fill_order(&order, remote, request);
	if (lb_send_with_fd(lb_parser_process_socket(remote->process), &order,
			    lb_order_size(&order), -1)) {
		parsers->sent.items[parsers->sent.count++] = (struct lb_sent_request){
			remote->process, remote, remote->tenant, request, lb_now()};
		remote->sent++;
	} else if (errno == EPIPE || errno == ECONNRESET) {
		lb_parser_process_end(remote->process, LB_PARSER_CRASHED);
	}
}

struct question {
	struct remote *remote;
	struct lb_piece_request request;
};

static bool is_settled(void *context, uint64_t until)
{
	const struct question *question = context;
	struct remote *remote = question->remote;

	while (is_sent(remote, question->request)) {
		if (!receive(remote->parsers, remote->process, until))
			return lb_parser_process_fate(remote->process);
		/* That one was for a sample that has been deferred. */
		remote->parsers->deadline->arrivals += is_sent(remote, question->request);
	}
	return true;
}

static size_t ask(void *context, struct lb_piece_request request, struct lb_piece *reply)
{
	struct remote *remote = context;
	size_t size;

	if (remote->session)
		return lb_session_ask(remote->session, request, reply);
	if ((size = take_spare(remote, request, reply)))
		return size;
	if (!lb_parser_process_fate(remote->process) && !is_sent(remote, request))
		send_request(remote, request);

	const struct lb_sent_request *oldest = oldest_sent(remote->parsers, remote->process);

	if (oldest)
		lb_file_deadline_await_that(remote->parsers->deadline, is_settled,
					    &(struct question){remote, request}, oldest->since);
	if ((size = take_spare(remote, request, reply)))
		return size;
	remote->has_missed = lb_parser_process_fate(remote->process);
	remote->parsers->late_replies++;
	return LB_PIECE_IS_LATE;
}

static void free_remote(void *context)
{
	struct remote *remote = context;

	/* One that was never asked may be freed on any thread. */
	if (remote->sent)
		lb_vector_for_each(sent, &remote->parsers->sent)
			if (sent->remote == remote)
				sent->remote = NULL;
	lb_parser_process_forget(remote->process, remote->number);
	lb_parser_process_drop(remote->process);
	free(remote);
}

struct lb_error *lb_parsers_load(struct lb_parsers *parsers, struct lb_parser_session *session,
				 const char *wanted_names, struct lb_binary **binary)
{
	static _Atomic uint64_t numbers;
	struct remote *remote = malloc(sizeof(*remote));

	if (!remote)
		return lb_error_no_memory();
	*remote = (struct remote){parsers, lb_parser_process_hold(session->process), ++numbers,
				  .session = session};

	struct lb_error *error = lb_session_load(session, remote->number, wanted_names);

	if (error) {
		free_remote(remote);
		return error;
	}
	error = lb_binary_new(&(struct lb_piece_source){ask, free_remote, remote}, binary);
	if (!error) {
		remote->session = NULL;
		remote->binary = *binary;
	}
	lb_error_keep_first(&session->error, error);
	return LB_STEAL(session->error);
}

void lb_confined_binary_expect(struct lb_binary *binary, uint64_t offset)
{
	const struct remote *remote = binary->source.context;

	if (lb_binary_lacks(binary, (struct lb_piece_request){offset, LB_PIECE_RULE}))
		(void)lb_vector_push(&remote->parsers->expected,
				     (struct lb_expected_offset){remote->number, offset});
}

void lb_confined_binary_serve(struct lb_binary *binary, lb_tenant_id tenant)
{
	((struct remote *)binary->source.context)->tenant = tenant;
}

const char *lb_confined_binary_loss(const struct lb_binary *binary, bool *is_suspect)
{
	const struct remote *remote = binary->source.context;

	*is_suspect = remote->is_suspect;
	return remote->has_missed ? lb_parser_process_fate(remote->process) : NULL;
}

/* Rounds */

/* True if it has been let go. */
static bool attend(struct lb_parsers *parsers, const struct lb_running_parser *running)
{
	struct lb_parser_process *process = running->process;
	struct lb_sent_request *sent;

	while (receive(parsers, process, 0))
		parsers->deadline->arrivals++;
	if (!lb_parser_process_fate(process) &&
	    (!running->key || lb_parser_process_has_other_users(process))) {
		lb_parser_process_flush(process);
		return false;
	}
	for (bool is_first = true; (sent = oldest_sent(parsers, process)); is_first = false) {
		if (sent->remote) {
			sent->remote->has_missed = true;
			sent->remote->is_suspect |= is_first;
		}
		if (is_first)
			suspect(parsers, sent->tenant);
		remove_sent(parsers, sent);
	}
	lb_parser_process_drop(process);
	return true;
}

static bool is_over(struct lb_map_entry *suspicion, void *unused)
{
	return suspicion->value < lb_now();
}

void lb_parsers_advance(struct lb_parsers *parsers, bool samples_wait)
{
	parsers->has_foreseen = false;
	parsers->expected.count = 0;
	if (!samples_wait)
		drop_spares(parsers);
	lb_vector_remove_if(running, &parsers->running, attend(parsers, running));
	lb_map_remove_if(&parsers->suspects, is_over, NULL);
	lb_parser_processes_reap(0);
}

void lb_parsers_release(struct lb_parsers *parsers)
{
	lb_vector_for_each(running, &parsers->running) {
		lb_parser_process_end(running->process, "was stopped");
		lb_parser_process_drop(running->process);
	}
	/* So that their cgroup is empty once the recorder has ended. */
	if (parsers->running.count)
		lb_parser_processes_reap(lb_now() + TIME_TO_DIE);
	drop_spares(parsers);
	lb_vector_release(&parsers->running);
	lb_vector_release(&parsers->sent);
	lb_vector_release(&parsers->expected);
	lb_vector_release(&parsers->spare);
	lb_map_release(&parsers->suspects);
}
