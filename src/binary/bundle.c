#include "binary/bundle.h"

#define WORD sizeof(uint64_t)

static size_t padded(size_t size)
{
	return (size + WORD - 1) / WORD * WORD;
}

bool lb_bundle_add(struct lb_bundle *bundle, enum lb_piece_kind kind, const struct lb_piece *piece)
{
	size_t size = LB_PIECE_HEADER_SIZE + piece->body_size;
	uint64_t *end = bundle->words + bundle->size / WORD;

	if (WORD + padded(size) > sizeof(bundle->words) - bundle->size)
		return false;
	end[0] = kind;
	end[padded(size) / WORD] = 0;
	memcpy(end + 1, piece, size);
	bundle->size += WORD + padded(size);
	return true;
}

bool lb_bundle_read(const struct lb_bundle *bundle, struct lb_piece_request request,
		    lb_piece_taker *take, void *context)
{
	size_t position = 0;

	do {
		size_t left = bundle->size - position;

		if (left < WORD + LB_PIECE_HEADER_SIZE)
			return false;

		uint64_t kind = bundle->words[position / WORD];
		const struct lb_piece *piece = (const void *)&bundle->words[position / WORD + 1];
		size_t size = LB_PIECE_HEADER_SIZE + piece->body_size;

		if (position ? kind >= LB_PIECE_SUMMARY : kind != request.kind)
			return false;
		if (position)
			request = (struct lb_piece_request){piece->start, kind};
		if (WORD + padded(size) > left || !lb_piece_check(piece, size, request))
			return false;
		take(context, kind, piece);
		position += WORD + padded(size);
	} while (position < bundle->size);
	return true;
}
