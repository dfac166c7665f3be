/*
 * Asks the running kernel about single addresses. Printing /proc/kallsyms takes the kernel longer
 * than all the rest of a short recording takes us, and the samples need under a hundredth of it.
 * The kernel's own index can be reached only from BPF, so this needs CAP_BPF and CAP_PERFMON.
 */
#pragma once

#include "base/error.h"

struct lb_kernel_query;

/* NULL where that is not allowed, or the kernel hides its addresses. */
struct lb_kernel_query *lb_kernel_query_new(void);
void lb_kernel_query_free(struct lb_kernel_query *query);
LB_DEFINE_OWNER(lb_kernel_query)

/* A symbol's address, or 0. */
uint64_t lb_kernel_query_address(struct lb_kernel_query *query, const char *name);
/* Like lb_kernel_symbols_find(). */
bool lb_kernel_query_find(struct lb_kernel_query *query, uint64_t address, const char **name,
			  const char **module);
/* Once a question has gone unanswered, no answer is to be trusted. */
bool lb_kernel_query_failed(const struct lb_kernel_query *query);
