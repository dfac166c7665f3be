/*
 * What the recorder and lookback-upload say to each other. It is run with an object's URL and the
 * region, and the snapshot as its input. It gets one packet: the key's id, the secret and the
 * session token, each ending with a NUL. It answers with one: a verdict's letter, and the reason.
 */
#pragma once

#define LB_MAX_CREDENTIAL 8192

enum lb_upload_verdict {
	LB_UPLOAD_STORED = 'S',
	LB_UPLOAD_OUTAGE = 'O',	 /* it may well pass by itself */
	LB_UPLOAD_REFUSED = 'R', /* somebody has to change something */
};
