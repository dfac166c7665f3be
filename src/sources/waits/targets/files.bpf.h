/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Files as targets: their paths as the waiting task sees them, and the file of a page fault. */
#pragma once

#include "sources/waits/targets/call.bpf.h"

#define LONGEST_NAME 128
#define MAX_PATH_STEPS 32
#define MAX_FAULT_TRIES 16
#define NOT_OF_A_USER_PAGE 0xff00000000000fffULL

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct dentry {
	struct dentry *d_parent;
	struct {
		const char *name;
	} d_name;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct fs_struct {
	struct path root;
};

struct backing_file {
	struct path user_path;
};

struct filename {
	const char *name;
};

struct nameidata {
	struct filename *name;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end;
	struct mm_struct *vm_mm;
	struct file *vm_file;
};

struct vm_fault {
	struct vm_area_struct *vma;
	unsigned long address;
};

#pragma clang attribute pop

struct path_walk {
	uint64_t mount, dentry; /* a struct vfsmount */
	uint64_t root_mount, root_dentry;
	uint32_t first_size; /* of the innermost name */
	uint32_t has_arrived;
};

static __always_inline void add_name(struct path_walk *walk, struct lb_waits_target *target)
{
	const char *name = READ_AT(dentry, walk->dentry, d_name.name);
	uint64_t at = target->text_size;
	long size = 0;

	if (!target->is_partial && at <= LB_WAITS_TEXT_SIZE - LONGEST_NAME)
		size = bpf_probe_read_kernel_str(target->text + at, LONGEST_NAME, name);
	if (size <= 0 || size == LONGEST_NAME) {
		target->is_partial = true;
		return;
	}
	target->text_size += size;
	if (!at)
		walk->first_size = size;
}

/* Goes up by one directory or one mount. False at the end. */
__noinline int walk_path(struct path_walk *walk, struct lb_waits_target *target)
{
	if (!walk || !target)
		return false;
	if (walk->dentry == walk->root_dentry && walk->mount == walk->root_mount) {
		walk->has_arrived = true;
		return false;
	}
	if (walk->dentry != (uint64_t)READ_AT(vfsmount, walk->mount, mnt_root)) {
		uint64_t child = walk->dentry;

		add_name(walk, target);
		walk->dentry = (uint64_t)READ_AT(dentry, child, d_parent);
		return walk->dentry != child;
	}

	uint64_t offset = bpf_core_field_offset(struct mount, mnt);
	struct mount *mount = (void *)(walk->mount - offset);
	struct mount *parent = BPF_CORE_READ(mount, mnt_parent);

	walk->dentry = (uint64_t)BPF_CORE_READ(mount, mnt_mountpoint);
	walk->mount = (uint64_t)parent + offset;
	return parent && parent != mount;
}

/* False where it is not under the task's root. The rest of such a path is somebody else's. */
__noinline int read_path(uint64_t task, uint64_t path, struct lb_waits_target *target)
{
	struct path_walk walk = {
		(uint64_t)READ_AT(path, path, mnt),
		(uint64_t)READ_AT(path, path, dentry),
		(uint64_t)TASK(task, fs, root.mnt),
		(uint64_t)TASK(task, fs, root.dentry),
	};

	if (!target)
		return false;
	target->text_size = target->is_partial = 0;
#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_PATH_STEPS && walk_path(&walk, target); i++)
		;
	if (!walk.has_arrived) {
		target->text_size = walk.first_size;
		target->is_partial = true;
	}
	return walk.has_arrived;
}

static __always_inline bool read_file_path(const struct call *call, struct lb_waits_target *target)
{
	return read_path(call->task, call->file + bpf_core_field_offset(struct file, f_path),
			 target);
}

/* From Linux 6.7 a mapping on overlayfs has the layer's file, with the user's path beside it. */
static __always_inline void read_mapped_path(const struct call *call,
					     struct lb_waits_target *target)
{
	if (!read_file_path(call, target) &&
	    bpf_core_field_exists(((struct backing_file *)0)->user_path) &&
	    !read_path(call->task,
		       call->file + bpf_core_field_offset(struct backing_file, user_path), target))
		read_file_path(call, target);
}

/* A call that is looking up a path, as open and stat do. */
static __always_inline void read_lookup(const struct call *call, struct lb_waits_target *target)
{
	const char *path = TASK(call->task, nameidata, name, name);
	long size = path ? bpf_probe_read_kernel_str(target->text, sizeof(target->text), path) : 0;

	if (size > 1)
		target->form = LB_FORM_LOOKUP;
	if (size > 1 && size < sizeof(target->text))
		target->text_size = size;
}

/* Whether the word at `found` is the address in the thread's struct vm_fault. */
__noinline int try_fault(struct call *call, uint64_t found)
{
	struct vm_fault *fault = (void *)(found - bpf_core_field_offset(struct vm_fault, address));
	struct vm_area_struct *area = BPF_CORE_READ(fault, vma);
	uint64_t address = word_at(found);

	if (!call || BPF_CORE_READ(area, vm_mm) != READ_AT(task_struct, call->task, mm) ||
	    address < BPF_CORE_READ(area, vm_start) || address >= BPF_CORE_READ(area, vm_end))
		return false;
	call->file = (uint64_t)BPF_CORE_READ(area, vm_file);
	return true;
}

__noinline int find_faulting_file(struct call *call)
{
	if (!call)
		return false;

	struct stack_search search = stack_search_of(call, 0, NOT_OF_A_USER_PAGE);

#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_FAULT_TRIES && search_stack(&search); i++)
		if (try_fault(call, search.at))
			break;
	return call->file != 0;
}
