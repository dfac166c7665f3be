/* Puts one object in S3-compatible storage, and says what the answer means. */
#pragma once

#include "base/collections/buffer.h"
#include "ship/upload/verdict.h"

struct lb_s3_put {
	const char *url;
	const char *region;
	struct lb_credentials credentials;
	struct lb_buffer authorities; /* in PEM; empty for the system's */
	int fd;			      /* a file */

	bool has_expired; /* the storage said so of the credentials */
};

enum lb_upload_verdict lb_s3_put(struct lb_s3_put *put, struct lb_buffer *reason);
