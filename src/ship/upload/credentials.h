/* The keys to the storage. No error from here quotes anything that was read. */
#pragma once

#include "base/error.h"
#include "ship/upload/verdict.h"

enum lb_credential {
	LB_KEY_ID,
	LB_SECRET_KEY,
	LB_SESSION_TOKEN, /* optional */
	LB_CREDENTIAL_COUNT
};

struct lb_credentials {
	char values[LB_CREDENTIAL_COUNT][LB_MAX_CREDENTIAL];
};

/*
 * Moves them out of the environment, even if it fails, so that no child inherits them and /proc
 * shows them no more. Call it before there are threads.
 */
struct lb_error *lb_credentials_take_from_environment(struct lb_credentials *credentials);
/* NAME = VALUE lines with those same names, in any letter case: in [default], or in no section. */
struct lb_error *lb_credentials_read(const char *path, struct lb_credentials *credentials);
void lb_credentials_wipe(struct lb_credentials *credentials);
