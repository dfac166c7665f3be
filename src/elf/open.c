#include "elf/open.h"

#include "elf/reply.h"

static size_t ask(void *parser, struct lb_piece_request request, struct lb_piece *reply)
{
	return lb_parser_reply(parser, request, reply);
}

static void free_parser(void *parser)
{
	lb_parser_free(parser);
}

static struct lb_error *connect_to(struct lb_parser *parser, struct lb_binary **binary)
{
	return lb_binary_new(&(struct lb_piece_source){ask, free_parser, parser}, binary);
}

struct lb_error *lb_binary_open_with_debug_file(int fd, int debug_fd, struct lb_binary **binary)
{
	struct lb_parser *parser;

	return lb_parser_new(fd, debug_fd, false, &parser) ?: connect_to(parser, binary);
}

struct lb_error *lb_binary_open_unpacked(int fd, int debug_fd, struct lb_binary **binary)
{
	struct lb_parser *parser;

	return lb_parser_new(fd, debug_fd, true, &parser) ?: connect_to(parser, binary);
}

struct lb_error *lb_binary_open_vdso(struct lb_binary **binary)
{
	struct lb_parser *parser;

	return lb_parser_new_for_vdso(&parser) ?: connect_to(parser, binary);
}
