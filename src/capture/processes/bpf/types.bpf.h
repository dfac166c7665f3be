/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What only these hooks need of the kernel's types, in the manner of capture/bpf/kernel.bpf.h.
 * libbpf ignores what follows three underscores in a name, so these can stand beside those.
 */
#pragma once

#include "capture/bpf/kernel.bpf.h"

#define RING_BUFFER_MAP 27
#define RING_NO_WAKEUP 1
#define RING_FORCE_WAKEUP 2
#define RING_UNREAD_BYTES 0
#define RING_HEADER_SIZE 8

#define VMA_EXECUTABLE 0x4
#define PROTECTION_EXECUTABLE 0x4
#define PERSONALITY_READ_IMPLIES_EXEC 0x400000
/* FMODE_BACKING has been each of these bits. */
#define FILE_MAY_BE_BACKING (3 << 24)

enum maple_type {
	maple_leaf_64,
	maple_range_64,
	maple_arange_64,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block___hooks {
	uint32_t s_dev;
};

struct inode___hooks {
	struct super_block___hooks *i_sb;
	unsigned long i_ino;
	int64_t i_size;
	uint32_t i_generation;
	/* Three forms of the time, each newer than the next. */
	uint32_t i_mtime_nsec;
	struct timespec64___hooks {
		long tv_nsec;
	} __i_mtime, i_mtime;
};

struct dentry___hooks {
	struct hlist_bl_node___hooks {
		void *pprev;
	} d_hash;
	struct dentry___hooks *d_parent;
	struct qstr___hooks {
		const unsigned char *name;
	} d_name;
	struct inode___hooks *d_inode;
	struct super_block___hooks *d_sb;
};

struct vfsmount___hooks {
	struct dentry___hooks *mnt_root;
	struct super_block___hooks *mnt_sb;
};

struct mount___hooks {
	struct mount___hooks *mnt_parent;
	struct dentry___hooks *mnt_mountpoint;
	struct vfsmount___hooks mnt;
};

struct path___hooks {
	struct vfsmount___hooks *mnt;
	struct dentry___hooks *dentry;
};

struct file___hooks {
	unsigned f_mode;
	struct path___hooks f_path;
	struct inode___hooks *f_inode;
};

struct backing_file___hooks {
	struct path___hooks user_path;
};

struct vm_special_mapping___hooks {
	const char *name;
};

struct vm_area_struct___hooks {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct mm_struct___hooks *vm_mm;
	struct file___hooks *vm_file;
	struct vm_special_mapping___hooks *vm_private_data;
	unsigned vm_lock_seq;
};

struct maple_tree___hooks {
	void *ma_root;
};

struct maple_range_64___hooks {
	unsigned long pivot[1];
	void *slot[1];
};

struct maple_arange_64___hooks {
	unsigned long pivot[1];
	void *slot[1];
};

struct ma_state___hooks {
	struct maple_tree___hooks *tree;
};

struct mm_struct___hooks {
	struct maple_tree___hooks mm_mt;
	unsigned long start_brk, brk, start_stack, arg_start, arg_end;
};

struct signal_struct___hooks {
	struct {
		int counter;
	} live;
	int group_exit_code;
	unsigned flags;
};

struct fs_struct___hooks {
	struct path___hooks root;
};

struct task_struct___hooks {
	unsigned in_execve : 1;
	int exit_code;
	unsigned personality;
	uint64_t self_exec_id;
	uint64_t start_time;
	struct mm_struct___hooks *mm;
	struct fs_struct___hooks *fs;
};

struct cgroup___hooks {
	struct cgroup_root___hooks {
		unsigned subsys_mask;
		int hierarchy_id;
	} * root;
};

#pragma clang attribute pop

static __always_inline const struct task_struct___hooks *more_of(const struct task_struct *task)
{
	return (const void *)task;
}
