/* The parser's end of binary/piece.h. */
#pragma once

#include "binary/piece.h"
#include "elf/parser.h"

/* Gives the number of bytes in the reply. It cannot fail: where nothing is known, it says so. */
size_t lb_parser_reply(struct lb_parser *parser, struct lb_piece_request request,
		       struct lb_piece *reply);
