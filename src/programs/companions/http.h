/* One HTTP request, and what its failure means. */
#pragma once

#include <curl/curl.h>

#include "base/collections/buffer.h"
#include "ship/upload/verdict.h"

#define LB_MAX_ERROR_CODE 48

struct lb_http {
	CURL *curl;
	struct curl_slist *headers;
	CURLcode failure; /* the first; nothing is done after it */

	long status;
	struct lb_buffer answer;
	char error_code[LB_MAX_ERROR_CODE + 1]; /* such as NoSuchBucket, or "" */
};

#define LB_HTTP_SET(http, option, value)                                                           \
	((http)->failure =                                                                         \
		 (http)->failure ?: curl_easy_setopt((http)->curl, CURLOPT_##option, value))

/* `authorities` are in PEM, or empty for the system's. No redirect will be followed. */
void lb_http_open(struct lb_http *http, const char *url, const struct lb_buffer *authorities);
void lb_http_add_header(struct lb_http *http, const char *name, const char *value);
/* True for a whole answer with a status of 2xx. */
bool lb_http_perform(struct lb_http *http);
/*
 * After it gave false. The reason has none of the server's text but an error's code, since the rest
 * can echo a token, and not even that if it overlaps one of the `secrets`, which end with a NULL.
 */
enum lb_upload_verdict lb_http_judge_failure(struct lb_http *http, const char *const *secrets,
					     struct lb_buffer *reason);
/* Why no answer came. */
void lb_http_describe_failure(struct lb_http *http, const char *authorities_variable,
			      struct lb_buffer *reason);
void lb_http_release(struct lb_http *http);

/* Copies the text of the answer's first <`name`>. "" if there is none that fits. */
void lb_http_find_element(struct lb_http *http, const char *name, char *text, size_t size);
