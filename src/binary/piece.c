#include "binary/piece.h"

#include <ctype.h>

/* The unwinder tests only the ends of a frame against the stack's copy, and trusts the slots. */
static bool check_slots(const struct lb_rule *rule)
{
	size_t count = 0;

	for (uint32_t left = rule->saved; left; left &= left - 1, count++)
		if (count == LB_MAX_SAVED || rule->slots[count] > rule->depth)
			return false;
	return true;
}

static bool check_rule(const struct lb_piece *piece)
{
	struct lb_row row;

	if (piece->body_size < sizeof(piece->rule) || piece->rule.kind > LB_RULE_GO ||
	    !check_slots(&piece->rule))
		return false;
	return lb_rule_needs_row(&piece->rule) ? lb_piece_row(piece, &row)
					       : piece->body_size == sizeof(piece->rule);
}

bool lb_is_string_of(const char *text, size_t size, int (*is_allowed)(int))
{
	size_t length = 0;

	while (length < size && is_allowed((uint8_t)text[length]))
		length++;
	return length < size && !text[length];
}

/* The build id becomes part of a path, and the phrase part of a warning. */
static bool check_summary(const struct lb_binary_summary *summary)
{
	return summary->arch <= LB_ARCH_ARM64 &&
	       summary->named_symbols_size <= LB_MAX_NAMED_SYMBOLS_SIZE &&
	       lb_is_string_of(summary->build_id, sizeof(summary->build_id), isxdigit) &&
	       lb_is_string_of(summary->left_out, sizeof(summary->left_out), isprint);
}

bool lb_piece_check(const struct lb_piece *piece, size_t size, struct lb_piece_request request)
{
	if (size <= LB_PIECE_HEADER_SIZE || size > sizeof(*piece) ||
	    piece->body_size != size - LB_PIECE_HEADER_SIZE || piece->start > request.offset ||
	    !lb_piece_covers(piece, request.offset))
		return false;
	switch (request.kind) {
	case LB_PIECE_FUNCTION:
		return piece->body_size == sizeof(piece->function) &&
		       piece->function.start <= piece->start;
	case LB_PIECE_NAME:
		return strnlen(piece->name, piece->body_size) + 1 == piece->body_size;
	case LB_PIECE_RULE:
	case LB_PIECE_INFERRED_RULE:
		return check_rule(piece);
	case LB_PIECE_CLONE_TAIL:
		return piece->body_size == sizeof(piece->is_clone_tail);
	case LB_PIECE_NAMED_SYMBOLS:
		return true;
	default:
		return piece->body_size == sizeof(piece->summary) && check_summary(&piece->summary);
	}
}
