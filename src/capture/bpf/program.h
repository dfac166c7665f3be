/*
 * Loads a source's BPF program, and attaches it.
 *
 * A hook runs for every task of the host, so each program includes scope.bpf.h and drops what is
 * outside the scope before it keeps anything. The build turns the program into a skeleton, through
 * which its source reaches its own maps and variables. This module has only the part that all
 * skeletons share. The order is: LB_BPF_OPEN(), set the constants and the maps' sizes, load
 * (filter.h), and attach. Destroying the skeleton undoes it all.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/collections/buffer.h"
#include "base/error.h"
#include "capture/bpf/abi.h"
#include "capture/bpf/kernel_types.h"

struct lb_bpf {
	/* All borrowed. */
	struct bpf_object_skeleton *skeleton;
	struct lb_bpf_scope *scope;
	struct bpf_map *members, *words;
	struct bpf_program *learn_pid_namespace;
};

/* Whether we have the privileges. */
bool lb_bpf_allowed(void);

/* Sets `opened` to a new skeleton of the type `name`, and `bpf` to its shared part. */
#define LB_BPF_OPEN(name, opened, bpf)                                                             \
	({                                                                                         \
		LIBBPF_OPTS(bpf_object_open_opts, options_);                                       \
		struct lb_error *no_file_ = lb_kernel_types_file(&options_.btf_custom_path);       \
                                                                                                   \
		libbpf_set_print(NULL);                                                            \
		if (((opened) = no_file_ ? NULL : name##__open_opts(&options_)))                   \
			(bpf) = (struct lb_bpf){(opened)->skeleton, &(opened)->rodata->scope,      \
						(opened)->maps.members,                            \
						(opened)->maps.scope_words,                        \
						(opened)->progs.learn_pid_namespace};              \
		(opened) ? NULL : no_file_ ?: lb_error_os(errno, "cannot read the BPF program");   \
	})

/* Attaches each loaded function where its section says. No task has a visible id before this. */
struct lb_error *lb_bpf_attach(struct lb_bpf *bpf);

/* Runs an attached iterator to its end, and appends what it writes. False, with errno, if not. */
bool lb_bpf_iterate(const struct bpf_link *iterator, struct lb_buffer *output);
/* `fd` is a PERF_COUNT_SW_BPF_OUTPUT event on that CPU. */
struct lb_error *lb_bpf_set_ring(const struct bpf_map *rings, uint32_t cpu, int fd);
