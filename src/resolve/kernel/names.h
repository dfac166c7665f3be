/*
 * Names in the running kernel, kept true while modules and BPF programs come and go. No record
 * tells of a module, so kallsyms is read again, but only once a sample needs a module's name and
 * the list of modules has changed. All zeroes is ready for use.
 */
#pragma once

#include "base/notes.h"
#include "base/rate_limit.h"
#include "resolve/kernel/bpf_programs.h"
#include "resolve/kernel/kallsyms.h"

struct lb_kernel_names {
	struct lb_notes *notes;
	bool hears_of_all_bpf; /* every process is recorded, and no record was lost */

	struct lb_kernel_symbols *symbols;
	uint64_t listed_since; /* the symbols hold from then on; 0 until they are first read */
	struct lb_kernel_symbols *previous; /* kept for the samples from before that */
	uint64_t previous_since;
	struct lb_rate_limit reads;
	struct lb_bpf_programs programs;
	uint64_t listed_modules; /* hashes of the list */
	uint64_t loaded_modules;
	uint64_t batch_end;
	bool checked_modules; /* for this batch of samples */
	bool checked_programs;
};

/* Reads the symbols now, where the first use would be a bad moment. */
void lb_kernel_names_prepare(struct lb_kernel_names *names);
/* Call it before each batch of samples. */
void lb_kernel_names_advance(struct lb_kernel_names *names, uint64_t horizon);
/* Call it before trusting a name outside the kernel proper. True if any may have changed. */
bool lb_kernel_names_check(struct lb_kernel_names *names, uint64_t address);
/* From this time on, names do not depend on the time. */
uint64_t lb_kernel_names_changed_at(const struct lb_kernel_names *names);
/* Like lb_kernel_symbols_find(), as of `time`. */
bool lb_kernel_names_find(struct lb_kernel_names *names, uint64_t address, uint64_t time,
			  const char **name, const char **module);
/* A BPF program or trampoline came, or went if `name` is NULL. */
void lb_kernel_names_announce(struct lb_kernel_names *names, uint64_t start, uint64_t end,
			      const char *name);
void lb_kernel_names_release(struct lb_kernel_names *names);
