/* lookback-push: makes profiles of each period and posts them. recorder/push/sender.h has the
 * terms.
 */
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/shortage.h"
#include "control/message.h"
#include "output/export/otlp/otlp.h"
#include "programs/companions/confine.h"
#include "programs/companions/receiver.h"

#define NICENESS 10

struct pushing {
	struct lb_receiver receiver;
	LB_VECTOR(struct lb_otlp_attribute) attributes;
	struct lb_input *input; /* the period in hand */
	uint64_t skip;
	uint64_t retry_after;
};

/* Not exit(): a sanitizer's last check needs the tracing that we have forbidden. */
static json_t *await_message(int *fd)
{
	json_t *message = NULL;

	TEMP_FAILURE_RETRY(poll(&(struct pollfd){LB_RECORDER_FD, POLLIN}, 1, -1));

	LB_OWNED(lb_error) error = lb_message_receive(LB_RECORDER_FD, &message, fd);

	if (error)
		_exit(error->os_error != ECONNRESET);
	return message;
}

/* Takes over the message. The recorder learns of a failure by our end. */
static void reply(json_t *message)
{
	LB_OWNED(lb_error) error = lb_message_send(LB_RECORDER_FD, message, -1);

	if (error)
		_exit(1);
	json_decref(message);
}

static uint64_t number_in(const json_t *message, const char *key)
{
	return json_integer_value(json_object_get(message, key));
}

/* Otherwise the requests may not be those that a later try's `skip` counts. */
static struct lb_error *check_whole(const struct lb_input *input)
{
	LB_TRY(lb_check_shortage());
	return lb_input_damaged(input) ? lb_error_new("cannot read the period back") : NULL;
}

static struct lb_error *send_request(void *context, const struct lb_otlp_request *request)
{
	struct pushing *pushing = context;
	struct lb_otlp_answer answer = {0};

	LB_TRY(check_whole(pushing->input));
	if (pushing->skip) {
		pushing->skip--;
		return NULL;
	}
	lb_receiver_post(&pushing->receiver, &request->bytes, &answer);

	LB_CLEANUP(lb_buffer_release) struct lb_buffer reason = answer.reason;

	pushing->retry_after = answer.retry_after;
	if (answer.outcome == LB_OTLP_RETRY)
		return lb_error_new("%s", lb_buffer_text(&reason));
	reply(json_pack("{sssIsIso}", "outcome",
			answer.outcome == LB_OTLP_ACCEPTED ? "accepted" : "refused", "events",
			(json_int_t)request->events, "rejected", (json_int_t)answer.rejected,
			"reason", lb_message_text(lb_buffer_text(&reason))));
	return NULL;
}

static struct lb_error *push_period(struct pushing *pushing, const json_t *period, int fd)
{
	static const struct lb_filter filter = {.folds = true};
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_CLEANUP(lb_notes_release) struct lb_notes notes = {0};
	LB_OWNED(lb_input) input = NULL;
	char *paths[] = {(char *)"-"};

	lb_catalog_init(&catalog);
	lb_take_shortage();
	if (dup2(fd, LB_INPUT_FD) < 0 || lseek(LB_INPUT_FD, 0, SEEK_SET) < 0)
		return lb_error_os(errno, "cannot read the period");
	LB_TRY(lb_input_open(&(struct lb_input_request){paths, 1}, &catalog, &notes, &input));
	LB_TRY(lb_input_select(input, &filter));

	struct lb_export export = {input,
				   LB_STREAM_BIT(LB_STREAM_CPU) | LB_STREAM_BIT(LB_STREAM_WAIT)};
	struct lb_otlp_options options = {
		.send = send_request,
		.context = pushing,
		.range = {number_in(period, "since"), number_in(period, "until")},
		.attributes = pushing->attributes.items,
	};

	pushing->input = input;
	pushing->skip = number_in(period, "skip");
	return lb_otlp_encode(&export, &options) ?: check_whole(input);
}

static struct lb_error *prepare(struct pushing *pushing, const json_t *settings)
{
	const char *key;
	json_t *value;

	LB_TRY(lb_receiver_open(&pushing->receiver, settings));
	json_object_foreach(json_object_get(settings, "attributes"), key, value)
	{
		struct lb_otlp_attribute attribute = {key, json_string_value(value) ?: ""};

		if (!lb_vector_push(&pushing->attributes, attribute))
			return lb_error_no_memory();
	}
	return lb_vector_push(&pushing->attributes, (struct lb_otlp_attribute){0})
		       ? NULL
		       : lb_error_no_memory();
}

static void ask_for_retry(const struct pushing *pushing, const struct lb_error *error)
{
	reply(json_pack("{sssosI}", "outcome", "retry", "reason", lb_message_text(error->message),
			"retry_after", (json_int_t)pushing->retry_after));
}

static void serve_one(struct pushing *pushing)
{
	LB_AUTOCLOSE int fd = -1;
	json_auto_t *period = await_message(&fd);

	pushing->retry_after = 0;

	LB_OWNED(lb_error) error = push_period(pushing, period, fd);

	if (error)
		ask_for_retry(pushing, error);
	else
		reply(json_pack("{ss}", "outcome", "done"));
	/* Anything but the period, whose memory goes with its last descriptor. */
	dup2(LB_RECORDER_FD, LB_INPUT_FD);
	malloc_trim(0);
}

int main(int argc, char **argv)
{
	static struct pushing pushing;

	if (argc == 2 && strcmp(argv[1], "--version") == 0)
		return printf("libcurl %s\n", curl_version_info(CURLVERSION_NOW)->version) < 0 ||
		       fflush(stdout);
	if (argc != 1 || !lb_has_recorder()) {
		fputs("lookback-push is for lookback record --push to run\n", stderr);
		return 2;
	}

	json_t *settings = await_message(NULL);
	struct lb_error *error = lb_receiver_read_files(&pushing.receiver, settings);

	if (!error && !lb_confine())
		error = lb_error_os(errno, "lookback-push cannot start");
	if ((error = error ?: prepare(&pushing, settings))) {
		json_decref(await_message(NULL)); /* the period, to which that is the answer */
		ask_for_retry(&pushing, error);
		_exit(1);
	}
	setpriority(PRIO_PROCESS, 0, NICENESS);
	for (;;)
		serve_one(&pushing);
}
