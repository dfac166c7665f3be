/*
 * Names in the running kernel, kept true while modules and BPF programs come and go. No record
 * tells of a module, so kallsyms is read again, but only once a sample needs a module's name and
 * the list of modules has changed. All zeroes is ready for use.
 */
#pragma once

#include "base/notes.h"
#include "resolve/bpf_programs.h"

struct lb_kernel_names {
	struct lb_notes *notes;
	bool hears_of_all_bpf; /* every process is recorded */

	struct lb_kernel_symbols *symbols;
	struct lb_kernel_symbols *previous; /* kept for the samples from before `read_at` */
	uint64_t read_at;
	uint64_t rested_at; /* when the reads so far will have been paid for */
	struct lb_bpf_programs programs;
	uint64_t listed_modules; /* hashes of the list */
	uint64_t loaded_modules;
	uint64_t batch_start;
	uint64_t batch_end;
	bool checked_modules; /* for this batch of samples */
	bool checked_programs;
	bool expired; /* the next batch starts after `read_at` */
};

/* Reads the symbols now, where the first use would be a bad moment. */
void lb_kernel_names_prepare(struct lb_kernel_names *names);
/* Call it before each batch of samples. True if any name may have changed. */
bool lb_kernel_names_advance(struct lb_kernel_names *names, uint64_t horizon);
/* Call it before trusting a name outside the kernel proper. True if any may have changed. */
bool lb_kernel_names_check(struct lb_kernel_names *names, uint64_t address);
/* Like lb_kernel_symbols_find(). */
bool lb_kernel_names_find(struct lb_kernel_names *names, uint64_t address, const char **name,
			  const char **module);
/* A BPF program or trampoline came, or went if `name` is NULL. */
void lb_kernel_names_announce(struct lb_kernel_names *names, uint64_t start, uint64_t end,
			      const char *name);
void lb_kernel_names_release(struct lb_kernel_names *names);
