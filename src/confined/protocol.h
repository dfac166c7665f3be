/*
 * What the recorder and a parser process say to each other. Both are the same program file, so the
 * messages are plain structs. The recorder believes nothing that it has not checked.
 *
 * The process's standard output is a SOCK_SEQPACKET socket. It first sends a struct lb_greeting.
 * Then it takes orders, which never touch a file, one after another. Whatever reads a file can
 * hang, and so is a call in a session: a socket of its own, served by a thread of its own.
 *
 * Its standard input is a pipe in which nothing is written. When the recorder's end closes, the
 * kernel kills the process, even if the recorder has died or may not signal that user.
 */
#pragma once

#include "binary/debug_search.h"
#include "binary/jit_lines.h"

/* Its argv[0], by which the program knows what it is to be. */
#define LB_PARSER_PROGRAM "lookback-parser"
#define LB_MAX_ORDER 96
#define LB_MAX_WANTED_NAMES (32 * LB_KIB)

struct lb_greeting {
	int32_t os_error; /* 0 if it is confined; else it ends */
	char step[60];	  /* what failed, after "cannot" */
};

enum lb_order_kind {
	LB_ORDER_SESSION, /* comes with a socket, on which an empty answer says that it has begun */
	LB_ORDER_PIECE,	  /* gets a bundle: see binary/bundle.h */
	LB_ORDER_FORGET,
};

struct lb_order {
	uint64_t binary; /* the number that the recorder gave it */
	uint32_t kind;
	uint32_t count; /* only so many are sent; all but the first may go unanswered */
	struct lb_piece_request requests[LB_MAX_ORDER];
};

static inline size_t lb_order_size(const struct lb_order *order)
{
	return offsetof(struct lb_order, requests) + order->count * sizeof(*order->requests);
}

enum lb_call_kind {
	LB_CALL_TAKE_FILE, /* comes with the file that the later calls are about */
	LB_CALL_FINGERPRINT,
	LB_CALL_DEBUG_CLUES,
	LB_CALL_TRY_DEBUG_FILE, /* comes with one, which is kept if it belongs */
	LB_CALL_LOAD,		/* without a file, the vdso */
	LB_CALL_PIECE,		/* of what has been loaded */
	LB_CALL_JIT_LINES,
};

struct lb_call {
	uint64_t kind;
	uint64_t binary; /* for LB_CALL_LOAD */
	union {		 /* only what the kind needs is sent */
		struct lb_jit_span span;
		struct lb_piece_request request;
		char wanted_names[LB_MAX_WANTED_NAMES];
	};
};

/* What an answer starts with. Its body follows, unless it has failed. */
struct lb_answer {
	int32_t os_error;
	int32_t shortage;  /* as base/shortage.h has it */
	char failure[184]; /* "" for none */
};
