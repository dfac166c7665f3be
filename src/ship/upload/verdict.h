/*
 * What the recorder and lookback-upload say to each other. It is run with an object's URL and the
 * region, and the snapshot as its input. It gets one packet of strings, each ending with a NUL: the
 * key's id, the secret and the session token. It answers with one: a verdict's letter, and the
 * reason.
 *
 * Temporary keys take both sides. Only the recorder can read a token's file or remember anything,
 * and only lookback-upload may use the network and parse what comes from it. So the packet goes on
 * with the keys' expiration, and with how to get new ones: a URL, a role, a session's name and a
 * token. At first the keys are empty. The answer goes on with a NUL, and the keys and expiration
 * for next time, unless they are to be forgotten.
 */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

#define LB_MAX_CREDENTIAL 8192
#define LB_MAX_IDENTITY_TOKEN 20000 /* as at STS */
#define LB_MAX_IDENTITY_SETTING 2048
#define LB_MAX_UPLOAD_REASON 512
#define LB_MAX_UPLOAD_PACKET                                                                       \
	(sizeof(struct lb_credentials) + 3 * (LB_MAX_IDENTITY_SETTING + 1) +                       \
	 LB_MAX_IDENTITY_TOKEN + 1)

enum lb_upload_verdict {
	LB_UPLOAD_STORED = 'S',
	LB_UPLOAD_OUTAGE = 'O',	 /* it may well pass by itself */
	LB_UPLOAD_REFUSED = 'R', /* somebody has to change something */
};

enum lb_credential {
	LB_KEY_ID,
	LB_SECRET_KEY,
	LB_SESSION_TOKEN, /* optional */
	LB_CREDENTIAL_COUNT
};

struct lb_credentials {
	char values[LB_CREDENTIAL_COUNT][LB_MAX_CREDENTIAL];
	char expiration[64]; /* of temporary keys, as their issuer wrote it */
};

/* Two of them go into HTTP headers. */
static inline bool lb_may_be_credential(const char *text)
{
	for (; *text; text++)
		if ((uint8_t)*text <= ' ' || (uint8_t)*text > '~')
			return false;
	return true;
}

/* Both leave out the expiration. This one gives the end of what it put. */
static inline char *lb_put_credentials(char *packet, const struct lb_credentials *credentials)
{
	for (enum lb_credential which = 0; which < LB_CREDENTIAL_COUNT; which++)
		packet = stpcpy(packet, credentials->values[which]) + 1;
	return packet;
}

static inline void lb_take_credentials(struct lb_cursor *packet, struct lb_credentials *credentials)
{
	for (enum lb_credential which = 0; which < LB_CREDENTIAL_COUNT; which++)
		lb_copy_text(credentials->values[which], LB_MAX_CREDENTIAL,
			     lb_cursor_string(packet));
}
