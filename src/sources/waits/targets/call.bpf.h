/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The system call that a thread is in, and what that call holds.
 *
 * No hook is needed when a wait begins. The thread's registers still have the call's arguments, and
 * its kernel stack has what the call made of them. That stack has no types, so it is searched for a
 * word that fits, and each find is checked against the objects that it leads to.
 */
#pragma once

#include "capture/bpf/socket.bpf.h"
#include "capture/bpf/user.bpf.h"
#include "sources/waits/bpf/threads.bpf.h"

#define ENOSYS 38
#define PF_IO_WORKER 0x10
#define X86_TS_COMPAT 0x2
#define ARM64_PSR_MODE32 0x10
#define WORDS_A_STEP 8
#define STEPS_A_SEARCH 56
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFIFO 0010000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next, *prev;
};

struct pt_regs___call {
	uint64_t orig_ax, ax, di, si;
	uint64_t regs[2], orig_x0, pstate;
	int32_t syscallno;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct super_block {
	unsigned long s_magic;
};

struct inode {
	uint16_t i_mode;
	unsigned long i_ino;
	struct super_block *i_sb;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
	/* From Linux 6.13 it is the second, which is one less. */
	struct {
		int64_t counter;
	} f_count;
	struct {
		struct {
			int64_t counter;
		} refcnt;
	} f_ref;
};

struct fdtable {
	unsigned max_fds;
	struct file **fd;
};

struct files_struct {
	struct {
		int counter;
	} count;
	struct fdtable *fdt;
};

struct task_struct___call {
	struct {
		uint32_t status;
	} thread_info;
	struct {
		uint64_t sp;
		struct {
			uint64_t sp;
		} cpu_context;
	} thread;
	struct files_struct *files;
	struct fs_struct *fs;
	struct nameidata *nameidata;
	struct list_head children, sibling;
	struct {
	} pid_links[1];
	int exit_state;
	char comm[16];
};

#pragma clang attribute pop

#define TASK(task, ...) READ_AT(task_struct___call, task, __VA_ARGS__)
#define FILE_(file_, ...) READ_AT(file, file_, __VA_ARGS__)

/* Kernel objects are bare addresses here, which is all that global functions can take. */
struct call {
	uint64_t task, registers;
	uint64_t arguments[2];
	uint64_t file; /* that it waits on, once that is known */
	uint32_t kind;
	uint32_t is_io;
};

static __always_inline uint64_t word_at(uint64_t address)
{
	uint64_t word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

/* A call that has its result is over, though the thread may still sleep on its way out. */
__noinline int read_call(struct call *call)
{
	struct pt_regs___call *registers;
	uint64_t number;
	bool is_readable;

	if (!call)
		return 0;
	registers = (void *)call->registers;
	if (is_x86()) {
		number = BPF_CORE_READ(registers, orig_ax);
		call->arguments[0] = BPF_CORE_READ(registers, di);
		call->arguments[1] = BPF_CORE_READ(registers, si);
		is_readable = BPF_CORE_READ(registers, ax) == -ENOSYS &&
			      !(TASK(call->task, thread_info.status) & X86_TS_COMPAT);
	} else {
		number = (int64_t)BPF_CORE_READ(registers, syscallno);
		call->arguments[0] = BPF_CORE_READ(registers, orig_x0);
		call->arguments[1] = BPF_CORE_READ(registers, regs[1]);
		is_readable = BPF_CORE_READ(registers, regs[0]) == call->arguments[0] &&
			      !(BPF_CORE_READ(registers, pstate) & ARM64_PSR_MODE32);
	}
	if (number == -1)
		call->kind = LB_CALL_NONE;
	else if (is_readable && number < LB_WAITS_CALL_NUMBERS)
		call->kind = config.calls[number % LB_WAITS_CALL_NUMBERS];
	return 0;
}

/* The kernel's threads, and those of io_uring, have registers that are nobody's. */
static __always_inline bool find_call(struct task_struct *task, struct call *call)
{
	if (!has_user_state(task) || (task->flags & PF_IO_WORKER))
		return false;
	call->task = (uint64_t)task;
	call->registers = bpf_task_pt_regs(task);
	read_call(call);
	return true;
}

/* From the outermost frame inwards, for a word that is not 0 and is `value` under `mask`. */
struct stack_search {
	uint64_t at; /* the word that was found last */
	uint64_t end;
	uint64_t value, mask;
	uint64_t relative; /* all ones where `value` is counted from the word's own address */
};

/* For a thread that sleeps, or has only just got its CPU. */
static __always_inline struct stack_search stack_search_of(const struct call *call, uint64_t value,
							   uint64_t mask)
{
	uint64_t end =
		is_x86() ? TASK(call->task, thread.sp) : TASK(call->task, thread.cpu_context.sp);

	return (struct stack_search){call->registers, end, value, mask};
}

/* Global, and called in a loop, for the verifier's sake. */
__noinline int search_some_words(struct stack_search *search)
{
	uint64_t words[WORDS_A_STEP];

	if (!search)
		return false;
	bpf_probe_read_kernel(words, sizeof(words), (void *)(search->at - sizeof(words)));
#pragma clang loop unroll(disable)
	for (int i = WORDS_A_STEP - 1; i >= 0; i--) {
		search->at -= sizeof(words[0]);
		if (!((words[i] ^ (search->value + (search->at & search->relative))) &
		      search->mask) &&
		    words[i])
			return true;
	}
	return false;
}

__noinline int search_stack(struct stack_search *search)
{
#pragma clang loop unroll(disable)
	for (int i = 0; search && i < STEPS_A_SEARCH && search->at > search->end; i++)
		if (search_some_words(search))
			return search->at >= search->end;
	return false;
}

static __noinline uint64_t file_at(uint64_t task, uint32_t descriptor)
{
	struct fdtable *table = TASK(task, files, fdt);

	if (descriptor >= BPF_CORE_READ(table, max_fds))
		return 0;
	return word_at((uint64_t)(BPF_CORE_READ(table, fd) + descriptor));
}

static __noinline uint64_t socket_of(uint64_t file)
{
	if ((FILE_(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return 0;

	struct socket *socket = FILE_(file, private_data);

	return (uint64_t)BPF_CORE_READ(socket, sk);
}

static __always_inline bool has_one_reference(uint64_t file)
{
	return bpf_core_field_exists(((struct file *)0)->f_count.counter)
		       ? FILE_(file, f_count.counter) == 1
		       : FILE_(file, f_ref.refcnt.counter) == 0;
}

/*
 * Another thread may have closed the descriptor since, and got it back for something else. The call
 * keeps its file, or that file's socket, on its stack, and takes a reference where threads share
 * the table. The file of a reused descriptor has neither.
 */
__noinline int find_held_file(struct call *call, uint32_t descriptor)
{
	if (!call)
		return false;

	uint64_t file = file_at(call->task, descriptor);
	/* The lowest bits are the flags of a struct fd. */
	struct stack_search search = stack_search_of(call, file, ~3ULL);

	if (!file || (TASK(call->task, files, count.counter) > 1 && has_one_reference(file)))
		return false;
	if (!search_stack(&search)) {
		search.at = call->registers;
		search.value = (uint64_t)FILE_(file, private_data);
		if (!socket_of(file) || !search_stack(&search))
			return false;
	}
	call->file = file;
	return true;
}
