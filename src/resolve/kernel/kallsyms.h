/* The functions of the kernel, its modules and its BPF programs, as kallsyms lists them. */
#pragma once

#include "base/error.h"

#define LB_MAX_KERNEL_FUNCTION_SIZE (256 * LB_KIB)
/* Another module's code can start at the next page. */
#define LB_SMALLEST_PAGE (4 * LB_KIB)

struct lb_kernel_symbols;

/* Padding before a function, and Arm's marks for where code and data begin. */
bool lb_kernel_symbol_is_filler(const char *name);

/* Reads from the descriptor's position. The table is empty where the kernel hides addresses. */
struct lb_error *lb_kernel_symbols_read(int kallsyms_fd, struct lb_kernel_symbols **symbols);
/* For a short-lived reader: it spends memory on names to save time. */
struct lb_error *lb_kernel_symbols_read_unpacked(int kallsyms_fd,
						 struct lb_kernel_symbols **symbols);
void lb_kernel_symbols_free(struct lb_kernel_symbols *symbols);
LB_DEFINE_OWNER(lb_kernel_symbols)

/*
 * `module` is NULL for the kernel itself, and has no brackets: "ext4", "bpf". Both strings are good
 * until the next call.
 */
bool lb_kernel_symbols_find(struct lb_kernel_symbols *symbols, uint64_t address, const char **name,
			    const char **module);

/* Code that PERF_RECORD_KSYMBOL announces. It replaces whatever it overlaps. */
void lb_kernel_symbols_add(struct lb_kernel_symbols *symbols, uint64_t start, uint64_t size,
			   const char *name, const char *module);
void lb_kernel_symbols_remove(struct lb_kernel_symbols *symbols, uint64_t start);

/* How many functions kallsyms gave. */
size_t lb_kernel_symbols_count(const struct lb_kernel_symbols *symbols);
