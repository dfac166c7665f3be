/* Posts requests to an OTLP/HTTP receiver, over one connection, and says what each answer means. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "programs/companions/http.h"

enum lb_otlp_outcome {
	LB_OTLP_ACCEPTED,
	LB_OTLP_REFUSED, /* it must not be sent again */
	LB_OTLP_RETRY,
};

struct lb_otlp_answer {
	enum lb_otlp_outcome outcome;
	uint64_t rejected;    /* profiles, of a request that was accepted */
	uint64_t retry_after; /* in seconds; 0 where the receiver did not say */
	struct lb_buffer reason;
};

/* It starts as zeroes, and lasts as long as the program. */
struct lb_receiver {
	struct lb_buffer authorities, certificate, key;
	struct lb_http http;
	bool takes_gzip, has_secrets;
};

/* `settings` are those of recorder/push/settings.h. Only this step may need to be root. */
struct lb_error *lb_receiver_read_files(struct lb_receiver *receiver, const json_t *settings);
struct lb_error *lb_receiver_open(struct lb_receiver *receiver, const json_t *settings);
/* `answer` must be zeroes. The caller releases its reason. */
void lb_receiver_post(struct lb_receiver *receiver, const struct lb_buffer *request,
		      struct lb_otlp_answer *answer);
