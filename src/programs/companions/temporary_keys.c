#include "programs/companions/temporary_keys.h"

#include <strings.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/json_parse.h"
#include "base/text.h"
#include "programs/companions/http.h"

#define MAX_SECONDS 30L

static const struct {
	const char *xml;
	const char *json;
} names[LB_CREDENTIAL_COUNT] = {
	[LB_KEY_ID] = {"AccessKeyId", "AccessKeyId"},
	[LB_SECRET_KEY] = {"SecretAccessKey", "SecretAccessKey"},
	[LB_SESSION_TOKEN] = {"SessionToken", "Token"},
};

static void put_field(struct lb_buffer *form, const char *name, const char *value)
{
	char *escaped = curl_easy_escape(NULL, value, 0);

	lb_buffer_printf(form, "&%s=%s", name, escaped ?: "");
	form->failed |= !escaped;
	curl_free(escaped);
}

static void ask_sts(struct lb_http *http, const struct lb_key_request *request)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer form = {0};

	lb_buffer_printf(&form, "Action=AssumeRoleWithWebIdentity&Version=2011-06-15");
	put_field(&form, "RoleArn", request->role);
	put_field(&form, "RoleSessionName", request->session);
	put_field(&form, "WebIdentityToken", request->token);
	LB_HTTP_SET(http, COPYPOSTFIELDS, lb_buffer_text(&form));
	if (form.failed)
		http->failure = CURLE_OUT_OF_MEMORY;
	/* A proxy sees nothing of HTTPS, but would read the token and the keys in plain HTTP. */
	if (strncasecmp(request->url, "https:", 6) != 0)
		LB_HTTP_SET(http, PROXY, "");
}

static void ask_container_endpoint(struct lb_http *http, const struct lb_key_request *request)
{
	lb_http_add_header(http, "Accept", "application/json");
	if (*request->token)
		lb_http_add_header(http, "Authorization", request->token);
	LB_HTTP_SET(http, PROXY, "");
}

static void read_xml(struct lb_http *http, struct lb_credentials *keys)
{
	for (enum lb_credential which = 0; which < LB_CREDENTIAL_COUNT; which++)
		lb_http_find_element(http, names[which].xml, keys->values[which],
				     LB_MAX_CREDENTIAL);
	lb_http_find_element(http, "Expiration", keys->expiration, sizeof(keys->expiration));
}

/* "" if there is none that fits. */
static void find_member(const json_t *object, const char *name, char *text, size_t size)
{
	const char *value = json_string_value(json_object_get(object, name));

	lb_copy_text(text, size, value && strlen(value) < size ? value : "");
}

static void read_json(struct lb_http *http, struct lb_credentials *keys)
{
	json_t *object = lb_parse_json(lb_buffer_text(&http->answer), http->answer.size, 0);

	http->answer.failed |= !object && errno == ENOMEM;
	for (enum lb_credential which = 0; which < LB_CREDENTIAL_COUNT; which++)
		find_member(object, names[which].json, keys->values[which], LB_MAX_CREDENTIAL);
	find_member(object, "Expiration", keys->expiration, sizeof(keys->expiration));
	json_decref(object);
}

static enum lb_upload_verdict judge_keys(const struct lb_http *http,
					 const struct lb_credentials *keys, bool is_sts,
					 struct lb_buffer *reason)
{
	if (http->answer.failed) {
		lb_buffer_printf(reason, "%s", strerror(ENOMEM));
		return LB_UPLOAD_OUTAGE;
	}
	for (enum lb_credential which = 0; which < LB_CREDENTIAL_COUNT; which++) {
		if (*keys->values[which] && lb_may_be_credential(keys->values[which]))
			continue;
		lb_buffer_printf(reason, "HTTP %ld without a usable %s", http->status,
				 is_sts ? names[which].xml : names[which].json);
		return LB_UPLOAD_REFUSED;
	}
	return LB_UPLOAD_STORED;
}

enum lb_upload_verdict lb_fetch_keys(const struct lb_key_request *request,
				     const struct lb_buffer *authorities,
				     struct lb_credentials *keys, struct lb_buffer *reason)
{
	LB_CLEANUP(lb_http_release) struct lb_http http;
	struct lb_credentials fetched;
	bool is_sts = *request->role;

	lb_buffer_printf(
		reason, "no keys from %s: ", is_sts ? "STS" : "the container credentials endpoint");
	lb_http_open(&http, request->url, authorities);
	LB_HTTP_SET(&http, TIMEOUT, MAX_SECONDS);
	(is_sts ? ask_sts : ask_container_endpoint)(&http, request);
	if (!lb_http_perform(&http))
		return lb_http_judge_failure(&http, (const char *[]){request->token, NULL}, reason);
	(is_sts ? read_xml : read_json)(&http, &fetched);

	enum lb_upload_verdict verdict = judge_keys(&http, &fetched, is_sts, reason);

	if (verdict == LB_UPLOAD_STORED) {
		*keys = fetched;
		lb_buffer_clear(reason);
	}
	return verdict;
}

int64_t lb_seconds_left(const struct lb_credentials *keys)
{
	struct tm parts = {0};
	const char *zone = strptime(keys->expiration, "%Y-%m-%dT%H:%M:%S", &parts);

	if (!zone || !strptime(zone + strspn(zone, ".0123456789"), "%z", &parts))
		return 0;

	long offset = parts.tm_gmtoff; /* which timegm() clears */

	return timegm(&parts) - offset - time(NULL);
}
