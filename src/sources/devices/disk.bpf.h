/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Times each request to a block device (a bio, as io.stat counts them), and finds its owner.
 *
 * That is mostly the task that submits it. But dirty pages are written by a kernel thread, or by
 * whoever syncs, and the request names their cgroup only on version 2 and some file systems. So
 * each file is noted with the process that last dirtied it. Counting at that moment would be
 * simpler, and wrong: a large folio is dirtied whole, though only its changed blocks are written,
 * and a file that is soon deleted is never written at all.
 *
 * A request counts at the device that its owner used, and not again beneath it.
 */
#pragma once

#include "accounts.bpf.h"

#define OPERATION_MASK 0xff
#define OPERATION_WRITE 1
/* PF_LOCAL_THROTTLE and PF_MEMALLOC_NOIO. Only a loop device's worker has both. */
#define LOOP_WORKER_FLAGS 0x180000
#define FILE_TYPE_MASK 0170000
#define REGULAR_FILE 0100000
#define BLOCK_DEVICE 0060000
#define BTRFS_MAGIC 0x9123683e
#define MAPPING_TAGS 3
#define MAX_MERGED 512
#define MAX_CGROUP_SETS 8
#define PAGE_FLAG(name) (1UL << bpf_core_enum_value(enum pageflags___io, PG_##name##___io))

const volatile uint32_t page_size = 0;

struct dirty_file {
	struct lb_io_owner owner;
	uint64_t period;
};

struct pending_request {
	struct lb_io_key key;
	uint64_t bytes;
	uint64_t began;
};

/* By the addresses of the inode and of the bio. */
DEFINE_MAP(dirty_files, LRU_HASH, uint64_t, struct dirty_file, LB_MAX_DIRTY_FILES);
DEFINE_MAP(pending_requests, HASH, uint64_t, struct pending_request, LB_MAX_REQUESTS);

static __always_inline bool is_loop_worker(const struct task_struct *task)
{
	return (task->flags & LOOP_WORKER_FLAGS) == LOOP_WORKER_FLAGS;
}

static __always_inline struct block_device___io *device_of(const struct inode___io *inode)
{
	if ((BPF_CORE_READ(inode, i_mode) & FILE_TYPE_MASK) != BLOCK_DEVICE)
		return BPF_CORE_READ(inode, i_sb, s_bdev);
	return (void *)inode -
	       __builtin_preserve_field_info(((struct bdev_inode___io *)0)->vfs_inode,
					     BPF_FIELD_BYTE_OFFSET);
}

/* Not so a mounted device's own inode, which holds everybody's metadata. */
static __always_inline bool goes_by_dirtier(const struct inode___io *inode)
{
	unsigned type = BPF_CORE_READ(inode, i_mode) & FILE_TYPE_MASK;
	struct block_device___io *device = device_of(inode);

	if (type == BLOCK_DEVICE)
		return !BPF_CORE_READ(device, bd_holder);
	return type == REGULAR_FILE &&
	       (device || BPF_CORE_READ(inode, i_sb, s_magic) == BTRFS_MAGIC);
}

static __always_inline void name_device(struct lb_io_key *key, struct block_device___io *device)
{
	struct gendisk___io *disk = BPF_CORE_READ(device, bd_disk);

	bpf_core_read_str(key->device, sizeof(disk->disk_name), &disk->disk_name);
}

/* They are the first word of a page, under types that differ between kernels. */
static __always_inline unsigned long flags_of(const void *page)
{
	unsigned long flags;

	bpf_probe_read_kernel(&flags, sizeof(flags), page);
	return flags;
}

static __always_inline uint64_t size_of_folio(const struct folio___io *folio)
{
	if (!bpf_core_field_exists(folio->_flags_1) || !(flags_of(folio) & PAGE_FLAG(head)))
		return page_size;
	if (bpf_core_field_exists(folio->_folio_order))
		return (uint64_t)page_size << BPF_CORE_READ(folio, _folio_order);
	return (uint64_t)page_size << (BPF_CORE_READ(folio, _flags_1) & 0xff);
}

/* Half of the table in each period, so that the last period's files are all still in it. */
static __always_inline bool admit_file(uint64_t tenant)
{
	struct holdings *holdings = holdings_of(tenant);

	if (!holdings || !take_one(&holdings->files, control.period,
				   status.files - control.files_before, LB_MAX_DIRTY_FILES / 2))
		return false;
	__sync_fetch_and_add(&status.files, 1);
	return true;
}

SEC("tp_btf/writeback_dirty_folio")
int on_dirty(uint64_t *arguments)
{
	struct address_space___io *mapping = (void *)arguments[1];
	struct task_struct *task = bpf_get_current_task_btf();
	uint64_t address = mapping ? (uint64_t)mapping->host : 0;
	struct dirty_file *known = bpf_map_lookup_elem(&dirty_files, &address), file;
	struct lb_io_key key = {.kind = LB_IO_WRITE};

	if (!mapping || !in_scope(task) || is_loop_worker(task)) {
		if (known)
			bpf_map_delete_elem(&dirty_files, &address);
		return 0;
	}
	describe_current(&key.owner);
	file = (struct dirty_file){key.owner, control.period};

	struct inode___io *inode = (void *)address_of(mapping->host);
	bool is_news =
		!known || known->period != file.period || known->owner.cgroup != file.owner.cgroup;

	if ((!is_news && known->owner.pid == file.owner.pid &&
	     *(uint64_t *)known->owner.name == *(uint64_t *)file.owner.name) ||
	    !goes_by_dirtier(inode))
		return 0;
	if (is_news && !admit_file(file.owner.tenant) && !known) {
		name_device(&key, device_of(inode));
		book(&key, 0, size_of_folio((void *)address_of((void *)arguments[0])), 0);
		book_notice(&key.owner, LB_IO_FILE_REFUSED);
		return 0;
	}
	bpf_map_update_elem(&dirty_files, &address, &file, 0);
	if (is_news)
		book_notice(&key.owner, LB_IO_DIRTIED);
	return 0;
}

/* A tail page holds its head's address plus one or, on newer kernels, a mask that gives it. */
static __always_inline struct page___io *head_of(struct page___io *page)
{
	uint64_t word = bpf_core_field_exists(page->compound_info)
				? BPF_CORE_READ(page, compound_info)
				: BPF_CORE_READ(page, compound_head);

	if (!(word & 1))
		return page;
	return (void *)(word >> 32 == UINT32_MAX ? (uint64_t)page & word : word - 1);
}

/* The address of the inode whose dirty pages the request writes, or 0. */
static __always_inline uint64_t file_written_back(const struct bio___io *bio)
{
	struct page___io *page = head_of(BPF_CORE_READ(bio, bi_io_vec, bv_page));
	struct address_space___io *mapping;
	struct inode___io *inode;

	if (!(flags_of(page) & PAGE_FLAG(writeback)))
		return 0;
	mapping = BPF_CORE_READ(page, mapping);
	if ((uint64_t)mapping & MAPPING_TAGS)
		return 0;
	inode = BPF_CORE_READ(mapping, host);
	return goes_by_dirtier(inode) ? (uint64_t)inode : 0;
}

/* The one cgroup of the scope's hierarchy that all tasks of `other` are in, or NULL. */
static __always_inline struct cgroup *counterpart_of(struct cgroup___io *other)
{
	struct list_head___io *end = __builtin_preserve_access_index(&other->cset_links);
	struct list_head___io *next = end;
	struct cgroup *found = NULL;

	if (!scope.cgroup_v1 && !BPF_CORE_READ(other, root, hierarchy_id))
		return (void *)other;
	for (int i = 0; i < MAX_CGROUP_SETS; i++) {
		if ((next = BPF_CORE_READ(next, next)) == end)
			return found;

		struct cgrp_cset_link___io *link =
			(void *)next -
			__builtin_preserve_field_info(((struct cgrp_cset_link___io *)0)->cset_link,
						      BPF_FIELD_BYTE_OFFSET);
		struct css_set *set = BPF_CORE_READ(link, cset);
		struct cgroup *cgroup = cgroup_of_set(set);

		if (!BPF_CORE_READ((struct css_set___io *)set, nr_tasks))
			continue;
		if (found && found != cgroup)
			return NULL;
		found = cgroup;
	}
	return NULL;
}

/* A request that a cgroup's limit held back is submitted by a kernel thread. */
__noinline int find_owner_by_cgroup(uint64_t address, struct lb_io_owner *owner)
{
	struct cgroup *cgroup =
		BPF_CORE_READ((struct bio___io *)address, bi_blkg, blkcg, css.cgroup);

	if (scope.kind == LB_BPF_PROCESSES || !BPF_CORE_READ(cgroup, level) ||
	    !(cgroup = counterpart_of((void *)cgroup)))
		return false;
	if (scope.kind == LB_BPF_CGROUPS && !cgroup_in_scope(cgroup, BPF_CORE_READ(cgroup, kn, id)))
		return false;
	describe_cgroup((uint64_t)cgroup, owner);
	return true;
}

/* False unless it is in the scope. */
static __always_inline bool find_owner(const struct bio___io *bio, bool writes,
				       struct lb_io_owner *owner)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint64_t inode = writes && bio->bi_iter.bi_size ? file_written_back(bio) : 0;

	if (inode) {
		struct dirty_file *file = bpf_map_lookup_elem(&dirty_files, &inode);

		if (file)
			*owner = file->owner;
		return file;
	}
	if (is_loop_worker(task))
		return false;
	if (task->flags & PF_KTHREAD && find_owner_by_cgroup(address_of(bio), owner))
		return true;
	if (!in_scope(task))
		return false;
	describe_current(owner);
	return true;
}

/* As /sys/block/DEVICE/holders shows it: of device mapper, md or bcache. */
static __always_inline bool is_beneath_another(const struct block_device___io *device)
{
	return device->bd_holder_dir->sd->dir.children.rb_node;
}

SEC("tp_btf/block_bio_queue")
int on_submit(uint64_t *arguments)
{
	struct bio___io *bio = (void *)arguments[0];
	uint64_t address = (uint64_t)bio;
	struct pending_request *stale = bpf_map_lookup_elem(&pending_requests, &address);
	struct pending_request request = {.bytes = bio->bi_iter.bi_size};
	unsigned operation = bio->bi_opf & OPERATION_MASK;

	if (stale) {
		book(&stale->key, 1, stale->bytes, 0);
		book_notice(&stale->key.owner, LB_IO_COMPLETION_MISSED);
		bpf_map_delete_elem(&pending_requests, &address);
	}
	if (operation > OPERATION_WRITE || is_beneath_another(bio->bi_bdev) ||
	    !find_owner(bio, operation == OPERATION_WRITE, &request.key.owner))
		return 0;
	request.key.kind = operation == OPERATION_WRITE ? LB_IO_WRITE : LB_IO_READ;
	name_device(&request.key, bio->bi_bdev);
	request.began = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&pending_requests, &address, &request, BPF_NOEXIST)) {
		book(&request.key, 1, request.bytes, 0);
		book_notice(&request.key.owner, LB_IO_REQUEST_REFUSED);
	}
	return 0;
}

__noinline int complete(uint64_t bio)
{
	struct pending_request *request = bpf_map_lookup_elem(&pending_requests, &bio);

	if (!request)
		return 0;
	book(&request->key, 1, request->bytes, request->began);
	bpf_map_delete_elem(&pending_requests, &bio);
	return 0;
}

/* A device with a queue merges bios, and tells only of the whole. */
SEC("tp_btf/block_rq_complete")
int on_merged_done(uint64_t *arguments)
{
	struct bio___io *bio = BPF_CORE_READ((struct request___io *)arguments[0], bio);

	for (int i = 0; bio && i < MAX_MERGED; i++) {
		complete((uint64_t)bio);
		bio = BPF_CORE_READ(bio, bi_next);
	}
	return 0;
}

SEC("tp_btf/block_bio_complete")
int on_done(uint64_t *arguments)
{
	complete(address_of((void *)arguments[1]));
	return 0;
}
