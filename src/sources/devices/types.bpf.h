/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What only these hooks need of the kernel's types, in the manner of capture/bpf/kernel.bpf.h.
 * libbpf ignores what follows three underscores in a name.
 */
#pragma once

#include "capture/bpf/kernel.bpf.h"

enum pageflags___io {
	PG_writeback___io,
	PG_head___io,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head___io {
	struct list_head___io *next;
};

struct task_struct___io {
	char comm[16];
};

struct cgroup___io {
	struct cgroup_root___io {
		int hierarchy_id;
	} * root;
	struct list_head___io cset_links;
};

struct css_set___io {
	int nr_tasks;
};

struct cgrp_cset_link___io {
	struct css_set *cset;
	struct list_head___io cset_link;
};

struct kernfs_node___io {
	struct kernfs_elem_dir___io {
		struct rb_root___io {
			void *rb_node;
		} children;
	} dir;
};

struct block_device___io {
	struct gendisk___io {
		char disk_name[32];
	} * bd_disk;
	struct kobject___io {
		struct kernfs_node___io *sd;
	} * bd_holder_dir;
	void *bd_holder;
};

struct inode___io {
	uint16_t i_mode;
	struct super_block___io {
		unsigned long s_magic;
		struct block_device___io *s_bdev;
	} * i_sb;
};

struct bdev_inode___io {
	struct block_device___io bdev;
	struct inode___io vfs_inode;
};

struct address_space___io {
	struct inode___io *host;
};

struct page___io {
	struct address_space___io *mapping;
	/* Two names for one word, the first newer. */
	unsigned long compound_info, compound_head;
};

struct folio___io {
	/* Two places for its order, the first older. */
	unsigned char _folio_order;
	unsigned long _flags_1;
};

struct bio___io {
	struct bio___io *bi_next;
	struct block_device___io *bi_bdev;
	unsigned bi_opf;
	struct bvec_iter___io {
		unsigned bi_size;
	} bi_iter;
	struct bio_vec___io {
		struct page___io *bv_page;
	} * bi_io_vec;
	struct blkcg_gq___io {
		struct blkcg___io {
			struct cgroup_subsys_state css;
		} * blkcg;
	} * bi_blkg;
};

struct request___io {
	struct bio___io *bio;
};

typedef struct {
	int counter;
} atomic_t___io;

struct sock___io {
	atomic_t___io sk_drops;
	int sk_err, sk_err_soft;
};

struct inet_sock___io {
	uint16_t inet_sport;
};

struct tcp_sock___io {
	uint32_t total_retrans;
};

struct bpf_iter__task_file___io {
	struct task_struct *task;
	struct file *file;
};

#pragma clang attribute pop
