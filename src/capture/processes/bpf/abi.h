/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What hooks.bpf.c and the recorder tell each other. Both are built from this file. */
#pragma once

#include <stdint.h>

#define LB_HOOK_PATH_MAX 4096
#define LB_HOOK_ARGUMENTS_MAX 3584
#define LB_HOOK_INTERPRETERS 16
#define LB_HOOK_HELD_FILES 4096
#define LB_HOOK_PINNERS 4096

enum lb_hook_kind {
	LB_HOOK_FORK,
	LB_HOOK_EXEC,
	LB_HOOK_RENAME,
	LB_HOOK_EXIT,
	LB_HOOK_NAMESPACE,
	LB_HOOK_CGROUP,
	LB_HOOK_CODE,
	LB_HOOK_DATA,
	LB_HOOK_REFUSAL,
	LB_HOOK_COMMAND, /* once an exec has succeeded */
};

/* What a process can be refused, from the time of the refusal until the ring is next read. */
enum lb_hook_class {
	LB_HOOK_DATA_MAPPINGS,
	LB_HOOK_CODE_MAPPINGS,
	LB_HOOK_THREADS, /* their births, names and exits */
	/* A process's fork, exec and exit: no larger than a refusal, and too slow for a flood. */
	LB_HOOK_NEVER_REFUSED,
};

enum lb_hook_path {
	LB_HOOK_WHOLE_NAME,
	LB_HOOK_NAMES_UPWARDS, /* the file's, and then each directory's, each with its NUL */
	LB_HOOK_DELETED,       /* the same, of a file that has been */
};

struct lb_hook_head {
	uint64_t time;
	uint64_t cgroup;
	int32_t pid, tid;
	uint32_t cgroup_namespace;
	uint16_t kind;
	uint16_t detail; /* the form of a mapping's path, or the class of a refusal */
};

struct lb_hook_fork {
	struct lb_hook_head head;
	int32_t parent_pid, parent_tid;
	uint32_t parent_namespace, unused;
};

struct lb_hook_name {
	struct lb_hook_head head;
	char comm[16];
};

/* The program's path follows it, then any script's, and then perhaps the arguments. */
struct lb_hook_command {
	struct lb_hook_head head;
	int32_t parent;
	uint32_t is_script;
};

/* The exit of a process's last thread. Any other's is only the head. */
struct lb_hook_end {
	struct lb_hook_head head;
	uint64_t started;
	int32_t parent, code;
};

struct lb_hook_inode {
	uint64_t number;
	uint32_t device; /* in the kernel's own encoding */
	uint32_t generation;
};

/* Of code. A record of data ends after `file_offset`. The path follows either. */
struct lb_hook_mapping {
	struct lb_hook_head head;
	uint64_t start, end, file_offset;
	uint64_t file_key; /* stands for the file as it is now, on this mount and in this root */
	struct lb_hook_inode inode;
	struct lb_hook_inode backing; /* on overlayfs, that in the layer */
};

/* The path follows it. */
struct lb_hook_cgroup {
	struct lb_hook_head head;
	uint64_t id;
};

/* Fixed before loading. */
struct lb_hook_config {
	uint32_t ring_size;
	uint32_t page_shift;
	uint32_t area_type; /* the kernel's id of struct vm_area_struct */
	/* Where mprotect's number and arguments are in struct pt_regs, in bytes. */
	struct lb_hook_call {
		uint32_t number, number_at, start_at, length_at, protection_at;
	} mprotect, pkey_mprotect, mprotect32, pkey_mprotect32;
	/* How the names begin of the programs whose arguments may name a script. */
	struct {
		uint64_t start, mask;
	} interpreters[LB_HOOK_INTERPRETERS];
};

struct lb_hook_control {
	/* Written by the recorder. */
	uint64_t round;				 /* changes whenever the ring has been read */
	uint64_t wakes_at_exec;			 /* since cgroups must be read from /proc */
	uint64_t sends_arguments;		 /* of every program */
	uint64_t held_files[LB_HOOK_HELD_FILES]; /* keys, each at its remainder */
	uint16_t pinners[LB_HOOK_PINNERS];	 /* how many of their tids have this remainder */

	/* Written by the program. */
	uint64_t dropped;     /* records that left no refusal behind */
	uint64_t woken_round; /* the last in which a filling ring woke the recorder */
};
