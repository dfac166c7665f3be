/*
 * Pieces in one message. The first answers the request, and the others are likely to be asked for
 * next: between processes, a message costs far more than the making of a piece.
 */
#pragma once

#include "binary/piece.h"

/* For each piece, a word with its kind, and then the piece, padded to whole words. */
struct lb_bundle {
	size_t size; /* in bytes */
	uint64_t words[2 * sizeof(struct lb_piece) / sizeof(uint64_t)];
};

typedef void lb_piece_taker(void *context, enum lb_piece_kind kind, const struct lb_piece *piece);

/* False where it does not fit. The first always does. */
bool lb_bundle_add(struct lb_bundle *bundle, enum lb_piece_kind kind, const struct lb_piece *piece);
/* For bytes from anywhere. Hands on each piece once it is checked, and is false at any damage. */
bool lb_bundle_read(const struct lb_bundle *bundle, struct lb_piece_request request,
		    lb_piece_taker *take, void *context);
