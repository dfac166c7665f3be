/*
 * Where temporary keys come from: web identity, or a container credentials endpoint. The variables
 * and their order are those of AWS's SDKs. Nothing here uses the network, and no error quotes a
 * token or a URL.
 */
#pragma once

#include "base/error.h"
#include "ship/upload/verdict.h"

struct lb_identity {
	char url[LB_MAX_IDENTITY_SETTING + 1];	/* "" if there is no such source */
	char role[LB_MAX_IDENTITY_SETTING + 1]; /* "" but for web identity, as is the session */
	char session[LB_MAX_IDENTITY_SETTING + 1];
	char token_path[LB_MAX_IDENTITY_SETTING + 1]; /* or "" */
	char token[LB_MAX_IDENTITY_TOKEN + 1];
};

/* Fills in an identity of all zeroes, if the variables name one. `region` is the bucket's. */
struct lb_error *lb_identity_take_from_environment(struct lb_identity *identity, const char *region,
						   const char *host);
/* Of a token that is itself there, used or not. Call it before there are threads. */
void lb_identity_wipe_environment(void);
struct lb_error *lb_identity_read_token(struct lb_identity *identity);
