/* One try at uploading one snapshot, which a lookback-upload of its own carries out. */
#pragma once

#include <sys/stat.h>

#include "base/collections/buffer.h"
#include "ship/companion.h"
#include "ship/upload/credentials.h"
#include "ship/upload/identity.h"
#include "ship/upload/outbox.h"

struct lb_upload_settings {
	const char *url; /* NULL for no uploads */
	const char *region;
	const char *credentials; /* a file; NULL for the environment */
	bool tables;
};

/* It owns all that it refers to. */
struct lb_destination {
	char *address; /* of this host's objects */
	char *region;
	char *credentials_path;	      /* has the keys, or the identity's token; NULL for neither */
	struct stat credentials_file; /* as it was when it was last read */
	struct lb_credentials credentials;
	struct lb_identity identity;
};

/* Finds out all that can be wrong short of asking the storage. Release it even after a failure. */
struct lb_error *lb_destination_open(struct lb_destination *destination,
				     const struct lb_upload_settings *settings, const char *host);
bool lb_destination_has_new_credentials(const struct lb_destination *destination);
void lb_destination_release(struct lb_destination *destination);

struct lb_attempt {
	struct lb_outbox_entry entry;
	struct lb_buffer url;
	struct lb_credentials *temporary_keys; /* the destination's, if it has such */
	struct lb_companion companion; /* its descriptor is readable once there is an outcome */

	/* The outcome. */
	enum lb_upload_verdict verdict;
	char reason[LB_MAX_UPLOAD_REASON];
};

/* Set `entry` first. False if the outcome is there already, or the entry turns out to be gone. */
bool lb_attempt_begin(struct lb_attempt *attempt, struct lb_destination *destination,
		      const char *queue);
void lb_attempt_end(struct lb_attempt *attempt);
/* Abandons it, if it is still going on. */
void lb_attempt_release(struct lb_attempt *attempt);
