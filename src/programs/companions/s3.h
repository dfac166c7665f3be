/* Puts one object in S3-compatible storage, and says what the answer means. */
#pragma once

#include "base/collections/buffer.h"
#include "ship/upload/verdict.h"

struct lb_s3_put {
	const char *url;
	const char *region;
	const char *key_id;
	const char *secret;
	const char *token;	      /* or "" */
	struct lb_buffer authorities; /* in PEM; empty for the system's */
	int fd;			      /* a file, at its start */
};

/* The reason has none of the server's text but an error's code, since the rest can echo a token. */
enum lb_upload_verdict lb_s3_put(const struct lb_s3_put *put, struct lb_buffer *reason);
