/*
 * Follows BPF programs where records do not tell of all that are loaded and unloaded. It
 * asks bpf(), which is far cheaper than kallsyms and needs CAP_SYS_ADMIN. Start from zeroes.
 */
#pragma once

#include "base/collections/map.h"
#include "base/collections/vector.h"
#include "binary/code_ranges.h"

struct lb_bpf_function {
	uint64_t start;
	uint64_t loaded;
	uint32_t program;
};

struct lb_bpf_programs {
	LB_VECTOR(struct lb_bpf_function) functions; /* by program id */
	struct lb_code_ranges code;
	struct lb_map confirmed; /* the starts of functions, since the last update */
	uint64_t next_sweep;
	uint32_t newest;
	uint64_t changed_at; /* all of the code has been where it is since then */
};

/* True if any came, or was seen to have gone. */
bool lb_bpf_programs_update(struct lb_bpf_programs *programs);
/* False if the function at `address` has gone. It asks the kernel once after each update. */
bool lb_bpf_programs_confirm(struct lb_bpf_programs *programs, uint64_t address);
/* The function that was at `address` from `time` until it was confirmed, or NULL. */
const struct lb_code_range *lb_bpf_programs_find(const struct lb_bpf_programs *programs,
						 uint64_t address, uint64_t time);
/* Whether `full` is the function's name with the part that bpf() leaves off. */
bool lb_bpf_name_is_cut_from(const char *name, const char *full);
void lb_bpf_programs_release(struct lb_bpf_programs *programs);
