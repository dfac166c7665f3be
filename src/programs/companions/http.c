#include "programs/companions/http.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/text.h"

#define CONNECT_SECONDS 15L
#define STALL_SECONDS 60L
#define STALL_BYTES_A_SECOND 100L
#define MAX_ANSWER (64 * LB_KIB)

static size_t take_answer(char *bytes, size_t size, size_t count, void *context)
{
	struct lb_buffer *answer = context;

	lb_buffer_put(answer, bytes, size * count);
	return answer->size > MAX_ANSWER ? 0 : size * count;
}

void lb_http_open(struct lb_http *http, const char *url, const struct lb_buffer *authorities)
{
	struct curl_blob blob = {authorities->bytes, authorities->size, CURL_BLOB_COPY};

	*http = (struct lb_http){curl_easy_init()};
	http->failure = http->curl ? CURLE_OK : CURLE_OUT_OF_MEMORY;
	if (authorities->size) {
		LB_HTTP_SET(http, CAINFO_BLOB, &blob);
		LB_HTTP_SET(http, CAPATH, NULL);
	}
	LB_HTTP_SET(http, URL, url);
	LB_HTTP_SET(http, PROTOCOLS_STR, "http,https");
	LB_HTTP_SET(http, FOLLOWLOCATION, 0L);
	LB_HTTP_SET(http, USERAGENT, "lookback/" LB_VERSION);
	LB_HTTP_SET(http, WRITEFUNCTION, take_answer);
	LB_HTTP_SET(http, WRITEDATA, &http->answer);
	LB_HTTP_SET(http, NOSIGNAL, 1L);
	LB_HTTP_SET(http, CONNECTTIMEOUT, CONNECT_SECONDS);
	LB_HTTP_SET(http, LOW_SPEED_LIMIT, STALL_BYTES_A_SECOND);
	LB_HTTP_SET(http, LOW_SPEED_TIME, STALL_SECONDS);
}

void lb_http_add_header(struct lb_http *http, const char *name, const char *value)
{
	LB_AUTOFREE char *line = lb_aprintf("%s: %s", name, value);
	struct curl_slist *longer = line ? curl_slist_append(http->headers, line) : NULL;

	if (longer)
		http->headers = longer;
	else
		http->failure = http->failure ?: CURLE_OUT_OF_MEMORY;
}

bool lb_http_perform(struct lb_http *http)
{
	if (LB_HTTP_SET(http, HTTPHEADER, http->headers))
		return false;
	http->failure = curl_easy_perform(http->curl);
	curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &http->status);
	return !http->failure && http->status / 100 == 2;
}

void lb_http_release(struct lb_http *http)
{
	curl_easy_cleanup(http->curl);
	curl_slist_free_all(http->headers);
	lb_buffer_release(&http->answer);
}

void lb_http_find_element(struct lb_http *http, const char *name, char *text, size_t size)
{
	char tag[64];
	int tag_length = snprintf(tag, sizeof(tag), "<%s>", name);
	const char *start = strstr(lb_buffer_text(&http->answer), tag);

	start = start ? start + tag_length : "";
	start += strspn(start, " \t\r\n");

	size_t length = strcspn(start, "<");
	bool is_closed = start[length];

	while (length && isspace((uint8_t)start[length - 1]))
		length--;
	lb_copy_text(text, is_closed && length < size ? length + 1 : 1, start);
}

/* Not libcurl's longer message, which can quote a proxy's password. */
void lb_http_describe_failure(struct lb_http *http, const char *authorities_variable,
			      struct lb_buffer *reason)
{
	CURLcode code = http->failure;
	long os_error = 0;

	lb_buffer_printf(reason, "%s", curl_easy_strerror(code));
	/* After any other failure, libcurl still has the errno of an earlier request. */
	if (code == CURLE_COULDNT_CONNECT || code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR)
		curl_easy_getinfo(http->curl, CURLINFO_OS_ERRNO, &os_error);
	if (os_error)
		lb_buffer_printf(reason, " (%s)", strerror(os_error));
	if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
		lb_buffer_printf(reason, " (%s names the authorities to trust)",
				 authorities_variable);
}

static enum lb_upload_verdict judge_transfer(struct lb_http *http, struct lb_buffer *reason)
{
	lb_http_describe_failure(http, "AWS_CA_BUNDLE", reason);
	switch (http->failure) {
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CACERT_BADFILE:
	case CURLE_URL_MALFORMAT:
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_NOT_BUILT_IN:
	case CURLE_UNKNOWN_OPTION:
		return LB_UPLOAD_REFUSED;
	default:
		return LB_UPLOAD_OUTAGE;
	}
}

static bool may_be_shown(const char *code, const char *const *secrets)
{
	for (const char *at = code; *at; at++)
		if (!isalnum((uint8_t)*at))
			return false;
	for (; *secrets; secrets++)
		if (**secrets && (strstr(code, *secrets) || strstr(*secrets, code)))
			return false;
	return true;
}

static bool may_pass(long status, const char *code)
{
	static const char *const passing[] = {/* From S3. */
					      "RequestTimeout", "IncompleteBody", "BadDigest",
					      "XAmzContentSHA256Mismatch", "OperationAborted",
					      /* From STS. */
					      "IDPCommunicationError", "Throttling"};

	for (size_t i = 0; i < LB_COUNT(passing); i++)
		if (strcmp(code, passing[i]) == 0)
			return true;
	return status == 408 || status == 429 || (status >= 500 && status != 501);
}

enum lb_upload_verdict lb_http_judge_failure(struct lb_http *http, const char *const *secrets,
					     struct lb_buffer *reason)
{
	char *code = http->error_code;

	/* A server that refuses may hang up on the rest of the payload. */
	if (http->failure && http->status < 300)
		return judge_transfer(http, reason);
	lb_http_find_element(http, "Code", code, sizeof(http->error_code));
	if (!may_be_shown(code, secrets))
		*code = '\0';
	lb_buffer_printf(reason, "HTTP %ld%s%s", http->status, *code ? " " : "", code);
	if (http->status / 100 == 3)
		lb_buffer_printf(reason, " (redirects are not followed)");
	return http->answer.failed || may_pass(http->status, code) ? LB_UPLOAD_OUTAGE
								   : LB_UPLOAD_REFUSED;
}
