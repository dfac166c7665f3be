/*
 * The reading of one file by a parser process. Every call blocks for as long as the file's own
 * file system does, so this is for background jobs.
 */
#pragma once

#include "confined/process.h"

/* Whether a failure may have been the fault of another file in the same process. */
enum lb_parser_loss {
	LB_PARSER_NOT_LOST,
	LB_PARSER_LOST_BEFORE, /* it had ended before it saw this file */
	LB_PARSER_LOST_DURING, /* it ended or ran out of memory over this file, or beside it */
};

struct lb_parser_session {
	struct lb_jit_parser jit_parser;   /* it ignores `fd`, and reads the session's file */
	struct lb_parser_process *process; /* borrowed */
	int socket;
	enum lb_parser_loss loss;
	struct lb_error *error; /* why `jit_parser` or lb_session_ask() gave no reply */
};

/* Takes over `fd`, which is -1 for the vdso. End the session even after a failure. */
struct lb_error *lb_session_begin(struct lb_parser_session *session,
				  struct lb_parser_process *process, int fd);
void lb_session_end(struct lb_parser_session *session);

/* A hash of all that names and rules can come from: see elf/fingerprint.h. */
struct lb_error *lb_session_fingerprint(struct lb_parser_session *session, uint64_t *contents);
/* Gives the parser the debug file, if there is one. *identity then tells its inode's state. */
struct lb_error *lb_session_find_debug_file(struct lb_parser_session *session,
					    const struct lb_debug_search *search,
					    uint64_t (*identify)(int fd), uint64_t *identity);
/* From now on the process holds the binary, under that number, until it is told to forget it. */
struct lb_error *lb_session_load(struct lb_parser_session *session, uint64_t number,
				 const char *wanted_names);
/* As struct lb_piece_source has it. */
size_t lb_session_ask(struct lb_parser_session *session, struct lb_piece_request request,
		      struct lb_piece *reply);
