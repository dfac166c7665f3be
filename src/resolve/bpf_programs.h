/*
 * Follows the BPF programs that unrecorded processes load and unload, of which no record tells. It
 * asks bpf(), which is far cheaper than kallsyms and needs CAP_SYS_ADMIN. Start from zeroes.
 */
#pragma once

#include "base/vector.h"
#include "binary/kernel_symbols.h"

struct lb_bpf_function {
	uint64_t start;
	uint32_t size;
	uint32_t program;
	bool pending; /* not in the symbols yet */
	char name[48];
};

struct lb_bpf_programs {
	LB_VECTOR(struct lb_bpf_function) functions; /* by program id */
	uint32_t newest;
	uint64_t unloaded_at; /* when a program was last found to be gone */
};

/*
 * Brings `symbols` up to date for samples from `since` on; NULL only takes stock. True if any name
 * changed.
 */
bool lb_bpf_programs_update(struct lb_bpf_programs *programs, struct lb_kernel_symbols *symbols,
			    uint64_t since);
void lb_bpf_programs_release(struct lb_bpf_programs *programs);
