/*
 * A BPF program that looks up one of the kernel's symbols. It is attached to nothing, and runs when
 * it is called. Its few instructions are written out, so that reading needs no libbpf, and does not
 * wait while that probes the kernel.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A name has up to 512 bytes. */
#define LB_SYMBOL_TEXT_SIZE 640

/* All zeroes is one that is not loaded. */
struct lb_symbol_program {
	struct lb_symbol_exchange *exchange;
	int fd;
	bool failed; /* a call went unanswered */
};

/* False without CAP_BPF and CAP_PERFMON, for example. */
bool lb_symbol_program_load(struct lb_symbol_program *program);
/* "NAME+0xOFFSET/0xSIZE", with " [MODULE]" in one; else a number. Good until the next call. */
char *lb_symbol_program_describe(struct lb_symbol_program *program, uint64_t address);
/* 0 where there is no such symbol, or kallsyms would hide its address. */
uint64_t lb_symbol_program_address(struct lb_symbol_program *program, const char *name);
void lb_symbol_program_release(struct lb_symbol_program *program);
