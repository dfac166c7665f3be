/*
 * The recorder's parser processes, and the binaries that they hold. For the loop's thread.
 *
 * One process serves all files, since a process for each would cost a host hundreds. When it dies
 * or hangs, nothing that it said can tell which file did that. So each file that it was working on
 * is tried again in a process of its own, and is given up only if that fails too. For a while the
 * new files of that tenant get another process as well. The other binaries are merely read again.
 *
 * A request for a piece is awaited as a file is (base/file_deadline.h). A reply that misses the
 * deadline is kept, and its sample is deferred and asks again.
 *
 * Two switches between processes cost more than a sample does. So a request takes along those that
 * will follow it: for the frame's name, and for the samples that are still in the queue.
 */
#pragma once

#include "base/file_deadline.h"
#include "base/shares.h"
#include "binary/binary.h"
#include "confined/session.h"

/* Set `deadline`, and zero the rest. */
struct lb_parsers {
	struct lb_file_deadline *deadline;
	/* Optional. Calls lb_confined_binary_expect(), in a round that has come to need a parser.
	 */
	void (*foresee)(void *context);
	void *context;
	bool has_foreseen;
	LB_VECTOR(struct lb_expected_offset) expected;
	uint64_t late_replies; /* counts the requests that were left without an answer for now */
	LB_VECTOR(struct lb_running_parser) running;
	LB_VECTOR(struct lb_sent_request) sent; /* the oldest first */
	LB_VECTOR(struct lb_spare_piece) spare;
	struct lb_map suspects; /* tenant -> until when */
};

/* How the reading of one file stands. Set `tenant`, and zero the rest. */
struct lb_parser_trial {
	lb_tenant_id tenant;
	uint64_t isolation; /* 0, or the key of the process that it has to itself */
	unsigned attempts;  /* those in a row that lost their parser */
};

/* A new reference to the process for a file. *key tells it apart, and is 0 for the shared one. */
struct lb_error *lb_parsers_get(struct lb_parsers *parsers, const struct lb_parser_trial *trial,
				struct lb_parser_process **process, uint64_t *key);
/* After a failed session. False where the failure is that of the file, which `identity` is of. */
bool lb_parsers_try_again(struct lb_parsers *parsers, struct lb_parser_trial *trial,
			  enum lb_parser_loss loss, uint64_t identity);
/* Takes in late replies, and lets go of the processes that have hung, ended or nothing to do. */
void lb_parsers_advance(struct lb_parsers *parsers, bool samples_wait);
/* After their binaries have been freed. */
void lb_parsers_release(struct lb_parsers *parsers);

/* On the session's thread. `parsers` is not touched until the binary is asked something. */
struct lb_error *lb_parsers_load(struct lb_parsers *parsers, struct lb_parser_session *session,
				 const char *wanted_names, struct lb_binary **binary);

/* Those below are for binaries from that. */

/* Says that a sample of this round was interrupted at `offset`. */
void lb_confined_binary_expect(struct lb_binary *binary, uint64_t offset);
/* Says whose sample is about to use it. */
void lb_confined_binary_serve(struct lb_binary *binary, lb_tenant_id tenant);
/*
 * NULL, or what became of its parser, once that has cost it a reply. It must then be loaded again.
 * Sets *is_suspect if the parser was working for it at the time.
 */
const char *lb_confined_binary_loss(const struct lb_binary *binary, bool *is_suspect);
