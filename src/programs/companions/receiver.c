#include "programs/companions/receiver.h"

#include <fcntl.h>
#include <poll.h>
#include <strings.h>
#include <zlib.h>

#include "base/io/file.h"
#include "base/text.h"
#include "output/export/protobuf.h"
#include "programs/companions/confine.h"

#define PROTOBUF "application/x-protobuf"
#define MAX_PEM_SIZE (16 * LB_MIB)
#define MOST_QUOTED_BYTES 300
#define GZIP_WINDOW (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8

enum {
	RESPONSE_PARTIAL_SUCCESS = 1,
	PARTIAL_SUCCESS_REJECTED = 1,
	MESSAGE = 2, /* in a partial success, and in the Status of a failure */
};

static struct lb_error *read_file(const json_t *settings, const char *name, struct lb_buffer *to)
{
	const char *path =
		json_string_value(json_object_get(json_object_get(settings, "files"), name));

	if (path && !lb_read_file(AT_FDCWD, path, MAX_PEM_SIZE, to))
		return lb_error_os(errno, "cannot read %s", path);
	/* An empty file must not come to mean all of the system's authorities. */
	return path && !to->size ? lb_error_new("%s is empty", path) : NULL;
}

struct lb_error *lb_receiver_read_files(struct lb_receiver *receiver, const json_t *settings)
{
	LB_TRY(read_file(settings, "authorities", &receiver->authorities));
	LB_TRY(read_file(settings, "certificate", &receiver->certificate));
	return read_file(settings, "key", &receiver->key);
}

/* libcurl calls it about once a second. */
static int end_with_recorder(void *unused, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	if (poll(&(struct pollfd){LB_RECORDER_FD}, 1, 0) > 0)
		_exit(1);
	return 0;
}

static struct curl_blob blob_of(const struct lb_buffer *buffer)
{
	return (struct curl_blob){buffer->bytes, buffer->size, CURL_BLOB_COPY};
}

struct lb_error *lb_receiver_open(struct lb_receiver *receiver, const json_t *settings)
{
	struct curl_blob certificate = blob_of(&receiver->certificate),
			 key = blob_of(&receiver->key);
	struct lb_http *http = &receiver->http;
	json_t *headers = json_object_get(settings, "headers"), *value;
	const char *name;

	receiver->takes_gzip = json_is_true(json_object_get(settings, "gzip"));
	receiver->has_secrets = json_object_size(headers);
	lb_http_open(http, json_string_value(json_object_get(settings, "url")),
		     &receiver->authorities);
	if (certificate.len)
		LB_HTTP_SET(http, SSLCERT_BLOB, &certificate);
	if (key.len)
		LB_HTTP_SET(http, SSLKEY_BLOB, &key);
	LB_HTTP_SET(http, TIMEOUT_MS,
		    (long)json_integer_value(json_object_get(settings, "timeout_ms")));
	LB_HTTP_SET(http, XFERINFOFUNCTION, end_with_recorder);
	LB_HTTP_SET(http, NOPROGRESS, 0L);
	lb_http_add_header(http, "Content-Type", PROTOBUF);
	lb_http_add_header(http, "Expect", ""); /* or libcurl waits for leave to send the body */
	if (receiver->takes_gzip)
		lb_http_add_header(http, "Content-Encoding", "gzip");
	json_object_foreach(headers, name, value)
		lb_http_add_header(http, name, json_string_value(value) ?: "");
	return http->failure ? lb_error_new("%s", curl_easy_strerror(http->failure)) : NULL;
}

static bool compress_into(struct lb_buffer *to, const struct lb_buffer *from)
{
	z_stream stream = {.next_in = from->bytes, .avail_in = from->size};

	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return false;
	stream.avail_out = deflateBound(&stream, from->size);
	stream.next_out = lb_buffer_reserve(to, stream.avail_out);

	bool is_whole = stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END;

	to->size = stream.total_out;
	deflateEnd(&stream);
	return is_whole;
}

static bool has_type(const struct lb_http *http, const char *wanted)
{
	const char *type = NULL;

	curl_easy_getinfo(http->curl, CURLINFO_CONTENT_TYPE, &type);
	return type && strncasecmp(type, wanted, strlen(wanted)) == 0;
}

/* A receiver can echo a header in any form, so with those none of its words are shown. */
static void put_message(const struct lb_receiver *receiver, struct lb_cursor message,
			struct lb_buffer *reason)
{
	size_t length = LB_MIN(lb_cursor_left(&message), MOST_QUOTED_BYTES);

	while (length && message.next[length - 1] <= ' ')
		length--;
	if (length && !receiver->has_secrets)
		lb_buffer_printf(reason, ": %.*s", (int)length, message.next);
}

static void judge_success(const struct lb_receiver *receiver, struct lb_cursor body,
			  struct lb_otlp_answer *answer)
{
	struct lb_cursor partial = lb_proto_find(body, RESPONSE_PARTIAL_SUCCESS, LB_PROTO_BYTES);
	struct lb_cursor rejected =
		lb_proto_find(partial, PARTIAL_SUCCESS_REJECTED, LB_PROTO_VARINT);

	/* A web console or a captive proxy says 200 to anything. */
	if (has_type(&receiver->http, "text/html") && lb_cursor_left(&body)) {
		lb_buffer_printf(&answer->reason, " with a web page (is that an OTLP receiver?)");
		return;
	}
	answer->outcome = LB_OTLP_ACCEPTED;
	answer->rejected = lb_cursor_varint(&rejected);
	put_message(receiver, lb_proto_find(partial, MESSAGE, LB_PROTO_BYTES), &answer->reason);
}

static void judge_answer(const struct lb_receiver *receiver, struct lb_otlp_answer *answer)
{
	const struct lb_http *http = &receiver->http;
	struct lb_cursor body = lb_cursor_over(http->answer.bytes, http->answer.size);
	long status = http->status;
	curl_off_t seconds = 0;

	answer->outcome = LB_OTLP_REFUSED;
	lb_buffer_printf(&answer->reason, "HTTP %ld", status);
	if (status / 100 == 2 && http->failure) {
		lb_buffer_printf(&answer->reason, " with an answer that is too long or cut short");
	} else if (status / 100 == 2) {
		judge_success(receiver, body, answer);
	} else if (status / 100 == 3) {
		lb_buffer_printf(&answer->reason, " (redirects are not followed)");
	} else if (has_type(http, PROTOBUF)) {
		put_message(receiver, lb_proto_find(body, MESSAGE, LB_PROTO_BYTES),
			    &answer->reason);
	} else if (has_type(http, "text/plain")) {
		put_message(receiver, body, &answer->reason);
	}
	if (status != 429 && status != 502 && status != 503 && status != 504)
		return;
	curl_easy_getinfo(http->curl, CURLINFO_RETRY_AFTER, &seconds);
	answer->outcome = LB_OTLP_RETRY;
	answer->retry_after = LB_MAX(seconds, 0);
}

void lb_receiver_post(struct lb_receiver *receiver, const struct lb_buffer *request,
		      struct lb_otlp_answer *answer)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer compressed = {0};
	const struct lb_buffer *body = receiver->takes_gzip ? &compressed : request;
	struct lb_http *http = &receiver->http;

	lb_buffer_clear(&http->answer);
	http->status = 0;
	http->failure = !receiver->takes_gzip || compress_into(&compressed, request)
				? CURLE_OK
				: CURLE_OUT_OF_MEMORY;
	LB_HTTP_SET(http, POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
	LB_HTTP_SET(http, POSTFIELDS, body->bytes);
	lb_http_perform(http);
	if (http->answer.failed)
		http->failure = CURLE_OUT_OF_MEMORY;
	if (http->status >= 200) {
		judge_answer(receiver, answer);
		return;
	}
	/* Whatever kept it from being answered, the protocol has it sent again. */
	answer->outcome = LB_OTLP_RETRY;
	lb_http_describe_failure(http, "OTEL_EXPORTER_OTLP_CERTIFICATE", &answer->reason);
}
