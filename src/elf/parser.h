/*
 * All that one ELF file has to say about names and unwinding, held ready to reply from.
 *
 * The file is untrusted and may change at any moment, so what is needed is read, never mapped,
 * while the parser is being made, and the descriptor is not kept. Samples wait meanwhile, so it
 * only copies and sorts. Running an unwind entry, choosing among aliases and demangling are left
 * until a request needs them.
 */
#pragma once

#include "elf/symbols/go_table.h"
#include "elf/unwind/table.h"

struct lb_parser {
	struct lb_elf_file *file; /* its headers, and the bytes that it has been told to keep */
	void *image;		  /* the vdso's copy */
	struct lb_symbol_table symbols;
	struct lb_go_frames go_frames;
	struct lb_unwind_table unwind;
	struct lb_buffer named_symbols;
	char build_id[LB_ELF_BUILD_ID_SIZE];
};

/* `debug_fd` may be -1. For `unpacked`, see struct lb_name_store. */
struct lb_error *lb_parser_new(int fd, int debug_fd, bool unpacked, struct lb_parser **parser);
struct lb_error *lb_parser_new_for_vdso(struct lb_parser **parser);
/* Given the same file again. For `wanted`, see lb_find_named_symbols(). */
struct lb_error *lb_parser_find_names(struct lb_parser *parser, int fd, const char *wanted);
void lb_parser_free(struct lb_parser *parser);
LB_DEFINE_OWNER(lb_parser)

size_t lb_parser_memory(const struct lb_parser *parser);
