/*
 * Names in the running kernel, kept true while modules and BPF programs come and go. No record
 * tells of a module, nor of a BPF program that an unrecorded process loads, so what is loaded is
 * compared with what was when kallsyms was read. All zeroes is ready for use.
 */
#pragma once

#include "base/notes.h"
#include "binary/kernel_symbols.h"

struct lb_loaded_code {
	uint64_t modules; /* hashes */
	uint64_t bpf_programs;
};

struct lb_kernel_names {
	struct lb_notes *notes;
	bool hears_of_all_bpf; /* every process is recorded */

	struct lb_kernel_symbols *symbols;
	struct lb_kernel_symbols *previous; /* kept for the samples from before `read_at` */
	uint64_t read_at;
	uint64_t rested_at; /* when the reads so far will have been paid for */
	struct lb_loaded_code listed;
	struct lb_loaded_code loaded;
	bool checked; /* `loaded` is up to date for this batch of samples */
	bool expired; /* the next batch starts after `read_at` */
};

/* Call it before each batch of samples. True if any name may have changed. */
bool lb_kernel_names_advance(struct lb_kernel_names *names, uint64_t horizon);
/* Call it before trusting a name outside the kernel proper. True if any may have changed. */
bool lb_kernel_names_check(struct lb_kernel_names *names);
/* Like lb_kernel_symbols_find(). */
bool lb_kernel_names_find(struct lb_kernel_names *names, uint64_t address, const char **name,
			  const char **module);
/* A BPF program or trampoline came, or went if `name` is NULL. */
void lb_kernel_names_announce(struct lb_kernel_names *names, uint64_t start, uint64_t end,
			      const char *name);
void lb_kernel_names_release(struct lb_kernel_names *names);
