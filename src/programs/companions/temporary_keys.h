/* Gets temporary keys, from STS or from a container credentials endpoint. */
#pragma once

#include "base/collections/buffer.h"
#include "ship/upload/verdict.h"

struct lb_key_request {
	const char *url;
	const char *role;    /* for STS; "" for a container endpoint */
	const char *session; /* likewise */
	const char *token;   /* "" if a container endpoint needs none */
};

/* LB_UPLOAD_STORED once they are in `keys`, which any other verdict leaves as they were. */
enum lb_upload_verdict lb_fetch_keys(const struct lb_key_request *request,
				     const struct lb_buffer *authorities,
				     struct lb_credentials *keys, struct lb_buffer *reason);
/* 0 if the expiration is missing or unintelligible, so that such keys serve once. */
int64_t lb_seconds_left(const struct lb_credentials *keys);
