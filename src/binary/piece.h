/*
 * All that passes between a parser and the tables of a binary: a request, and a piece in reply.
 *
 * A parser reads what a container wrote, so it is to be given no privilege, and what it says is to
 * be believed no more than the file. It cannot hand over whole tables: a large program has a
 * million rows and megabytes of names, of which samples need a few thousand. So it is asked about
 * one offset in the file, and replies with the one row or function that is there, and with the
 * whole range of offsets for which that holds. Requests die down once the hot code has been seen.
 *
 * Both are plain bytes, which mean the same at any address and in any process of this program.
 */
#pragma once

#include "binary/rule.h"

#define LB_ELF_BUILD_ID_SIZE (2 * 64 + 1)
#define LB_MAX_PIECE_BODY (8 * LB_KIB)
#define LB_MAX_NAMED_SYMBOLS_SIZE (256 * LB_KIB)
#define LB_PIECE_WORK_UNIT 16

enum lb_piece_kind {
	LB_PIECE_FUNCTION,
	LB_PIECE_NAME,
	LB_PIECE_RULE,
	LB_PIECE_CLONE_TAIL,
	LB_PIECE_INFERRED_RULE, /* from the instructions, where there is no other */
	/* From here on they are of the whole file, and not part of a table. */
	LB_PIECE_SUMMARY,
	/*
	 * The symbols whose names the parser was given with the file. Each is its name, 8 bytes of
	 * value, 8 of size, and a byte that is 1 for a thread-local. The offset is into those
	 * bytes.
	 */
	LB_PIECE_NAMED_SYMBOLS,
};

struct lb_piece_request {
	uint64_t offset;
	uint32_t kind;
	uint32_t in_call; /* for a rule: `offset` is a return address minus one */
};

/* The fields are as the lb_binary_*() calls of the same names give them. */
struct lb_binary_summary {
	uint32_t parser_memory;
	uint32_t named_symbols_size;
	uint16_t layout_hash;
	uint8_t arch; /* enum lb_arch */
	char build_id[LB_ELF_BUILD_ID_SIZE];
	char left_out[96];
};

struct lb_function {
	uint64_t bias;	    /* the link-time address, less the offset */
	uint64_t start;	    /* the offset at which its unwind entry starts */
	uint32_t symbol;    /* tells symbols apart; 0 where there is none */
	uint16_t has_bias;  /* it is in a loaded segment */
	uint16_t has_start; /* it has an unwind entry */
};

/* Only the header and `body_size` more bytes exist, in a reply and in a table. */
struct lb_piece {
	uint64_t start; /* it holds for `size` offsets from this one on */
	uint32_t size;
	uint16_t body_size;
	uint16_t work; /* the steps that it took to make, in LB_PIECE_WORK_UNIT */
	union {
		struct lb_function function;
		char name[LB_MAX_PIECE_BODY]; /* demangled; "" where there is none */
		struct {
			struct lb_rule rule;
			/* Where lb_rule_needs_row(), as lb_row_write() puts it. */
			uint8_t row[LB_MAX_PIECE_BODY - sizeof(struct lb_rule)];
		};
		uint8_t is_clone_tail; /* a thread's first frame is within LB_MAX_CLONE_TAIL */
		struct lb_binary_summary summary;
		uint8_t named_symbols[LB_MAX_PIECE_BODY];
	};
};

#define LB_PIECE_HEADER_SIZE offsetof(struct lb_piece, name)

/* There is no reply yet. The same request will get it later. */
#define LB_PIECE_IS_LATE SIZE_MAX

/* A parser, wherever it runs. */
struct lb_piece_source {
	/* Gives the number of bytes in the reply, 0 if there is none, or LB_PIECE_IS_LATE. */
	size_t (*ask)(void *context, struct lb_piece_request request, struct lb_piece *reply);
	void (*free)(void *context);
	void *context;
};

/* Whether `size` bytes from anywhere are safe to use as the reply to `request`. */
bool lb_piece_check(const struct lb_piece *piece, size_t size, struct lb_piece_request request);

/* Whether `size` bytes hold a NUL, with only allowed characters before it. */
bool lb_is_string_of(const char *text, size_t size, int (*is_allowed)(int));

static inline bool lb_piece_covers(const struct lb_piece *piece, uint64_t offset)
{
	return offset - piece->start < piece->size;
}

/* False where a rule's piece has no row. The row's expressions point into the piece. */
static inline bool lb_piece_row(const struct lb_piece *piece, struct lb_row *row)
{
	return lb_row_read(lb_cursor_over(piece->row, piece->body_size - sizeof(piece->rule)), row);
}
