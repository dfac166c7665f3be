/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Describes a mapping of the current task, as perf's records and /proc would. */
#pragma once

#include "send.bpf.h"

#define NAME_SIZE 256
#define MAX_PATH_STEPS (LB_HOOK_PATH_MAX / 2)
#define DATA_RECORD_SIZE __builtin_offsetof(struct lb_hook_mapping, file_key)
/* The marks library announces a thread with a file that is named "memfd:lookback-thread:...". */
#define GREETING_START 0x6f6c3a64666d656dULL
#define GREETING_REST 0x742d6b6361626b6fULL

/* A program never interrupts itself, so each has its own of these on each CPU. */
enum {
	MAPPING_DRAFTS = 0,
	PROTECTION_DRAFTS = 2,
	CGROUP_DRAFTS = 4,
	COMMAND_DRAFTS = 6,
	DRAFTS = 8
};

/* What a mapping is of. */
struct source {
	struct vfsmount___hooks *mount;
	struct dentry___hooks *dentry;
	struct inode___hooks *inode, *backing;
	const char *name; /* where there is no file */
};

/* From Linux 6.2. */
extern void *bpf_rdonly_cast(void *address, uint32_t type) __ksym __weak;

/* The verifier allows plain loads from the result, which cost a fraction of a helper's reads. */
static __always_inline struct vm_area_struct___hooks *area_at(uint64_t address)
{
	return bpf_rdonly_cast((void *)address, config.area_type);
}

struct draft {
	union {
		struct lb_hook_mapping mapping;
		struct lb_hook_cgroup cgroup;
		struct lb_hook_command command;
		char bytes[sizeof(struct lb_hook_mapping) + LB_HOOK_PATH_MAX + NAME_SIZE];
	};
	struct source source;
	/* The walk from a file up to the task's root. */
	struct dentry___hooks *dentry, *root;
	struct vfsmount___hooks *mount, *root_mount;
	struct dentry___hooks *mount_top;
	uint64_t size;
	bool arrived;
};

DEFINE_MAP(process_drafts, PERCPU_ARRAY, uint32_t, struct draft, DRAFTS);

/*
 * The last that was sent of a process. The two hashes take in the process, and `data` the range
 * too, so a slot that another process has written to in part matches nothing.
 */
static struct sent {
	uint64_t start, end;
	uint64_t data, code;
} sent[CACHE_SLOTS];

static __always_inline struct draft *find_draft(uint32_t index)
{
	return bpf_map_lookup_elem(&process_drafts, &index);
}

static __always_inline bool append_name(struct draft *draft, const void *name)
{
	/* Afresh, or an old verifier checks one copy of it and meets another. */
	uint64_t size = *(volatile uint64_t *)&draft->size;
	long length;

	if (size > sizeof(draft->bytes) - NAME_SIZE)
		return false;
	length = bpf_probe_read_kernel_str(&draft->bytes[size], NAME_SIZE, name);
	if (length <= 0)
		return false;
	draft->size = size + length;
	return true;
}

static long step_up(uint32_t index, struct draft **context)
{
	struct draft *draft = *context;
	struct dentry___hooks *dentry = draft->dentry, *parent;
	uint64_t offset = bpf_core_field_offset(struct mount___hooks, mnt);
	struct mount___hooks *mount = (void *)draft->mount - offset, *above;

	draft->arrived = dentry == draft->root && draft->mount == draft->root_mount;
	if (draft->arrived)
		return true;
	if (dentry == draft->mount_top) {
		above = BPF_CORE_READ(mount, mnt_parent);
		draft->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		draft->mount = (void *)above + offset;
		draft->mount_top = BPF_CORE_READ(above, mnt.mnt_root);
		return draft->arrived = above == mount;
	}
	if (!append_name(draft, BPF_CORE_READ(dentry, d_name.name)))
		return true;
	draft->dentry = parent = BPF_CORE_READ(dentry, d_parent);
	return draft->arrived = parent == dentry;
}

/* bpf_d_path() is not allowed in any of our hooks. */
static __always_inline void append_path(struct draft *draft, const struct source *source,
					const struct task_struct *task)
{
	struct dentry___hooks *dentry = source->dentry;
	struct vfsmount___hooks *mount = source->mount;
	struct draft *context = draft;
	uint64_t size = draft->size;
	bool deleted;

	draft->dentry = dentry;
	draft->mount = mount;
	draft->mount_top = BPF_CORE_READ(mount, mnt_root);
	draft->root = more_of(task)->fs->root.dentry;
	draft->root_mount = more_of(task)->fs->root.mnt;
	deleted = dentry != draft->mount_top && !BPF_CORE_READ(dentry, d_hash.pprev);
	bpf_loop(MAX_PATH_STEPS, step_up, &context, 0);
	draft->mapping.head.detail = deleted ? LB_HOOK_DELETED : LB_HOOK_NAMES_UPWARDS;
	if (draft->arrived)
		return;
	draft->mapping.head.detail = LB_HOOK_WHOLE_NAME;
	draft->size = size;
	append_name(draft, "//toolong");
}

/* A mapping on overlayfs is of the layer's file. From Linux 6.7 its path is the layer's too. */
static __always_inline void find_file(struct file___hooks *file, struct source *source)
{
	struct backing_file___hooks *backing = (void *)file;
	struct vfsmount___hooks *mount;
	struct dentry___hooks *dentry;
	void *system;

	source->mount = BPF_CORE_READ(file, f_path.mnt);
	source->dentry = BPF_CORE_READ(file, f_path.dentry);
	source->inode = source->backing = BPF_CORE_READ(file, f_inode);
	if (!bpf_core_field_exists(backing->user_path) ||
	    !(BPF_CORE_READ(file, f_mode) & FILE_MAY_BE_BACKING))
		return;
	mount = BPF_CORE_READ(backing, user_path.mnt);
	dentry = BPF_CORE_READ(backing, user_path.dentry);
	system = BPF_CORE_READ(mount, mnt_sb);
	if (!system || system != BPF_CORE_READ(dentry, d_sb))
		return;
	source->mount = mount;
	source->dentry = dentry;
	source->inode = BPF_CORE_READ(dentry, d_inode);
}

static __always_inline void describe_inode(struct inode___hooks *inode, struct lb_hook_inode *into)
{
	into->number = BPF_CORE_READ(inode, i_ino);
	into->device = BPF_CORE_READ(inode, i_sb, s_dev);
	into->generation = BPF_CORE_READ(inode, i_generation);
}

static __always_inline uint64_t version_of(struct inode___hooks *inode)
{
	uint64_t size = mix(0, BPF_CORE_READ(inode, i_size));

	if (bpf_core_field_exists(inode->i_mtime_nsec))
		return mix(size, BPF_CORE_READ(inode, i_mtime_nsec));
	if (bpf_core_field_exists(inode->__i_mtime))
		return mix(size, BPF_CORE_READ(inode, __i_mtime.tv_nsec));
	return mix(size, BPF_CORE_READ(inode, i_mtime.tv_nsec));
}

/* Whether the recorder must hear of this code at once, to get hold of its file or its JIT's map. */
static __always_inline bool describe_code(struct lb_hook_mapping *record,
					  const struct source *source,
					  const struct task_struct *task, bool special)
{
	const struct fs_struct___hooks *paths = more_of(task)->fs;
	uint64_t key;

	record->file_key = 0;
	record->inode = record->backing = (struct lb_hook_inode){0};
	if (!source->dentry)
		return !special && is_news(mix(image_of(task), record->head.time >> MOMENT_SHIFT));
	describe_inode(source->inode, &record->inode);
	if (source->backing != source->inode)
		describe_inode(source->backing, &record->backing);
	key = mix(mix(0, (uint64_t)source->dentry), (uint64_t)source->mount);
	key = mix(mix(key, (uint64_t)source->backing), version_of(source->backing));
	key = mix(mix(key, record->inode.number), record->inode.generation);
	record->file_key = key = mix(key, (uint64_t)BPF_CORE_READ(paths, root.mnt));
	return control.held_files[key % LB_HOOK_HELD_FILES] != key;
}

static __always_inline bool is_greeting(struct dentry___hooks *dentry)
{
	uint64_t name[2] = {0};

	bpf_probe_read_kernel(name, sizeof(name), BPF_CORE_READ(dentry, d_name.name));
	return name[0] == GREETING_START && name[1] == GREETING_REST;
}

static __always_inline const char *special_name(struct vm_area_struct___hooks *area)
{
	struct vm_special_mapping___hooks *special = area->vm_private_data;
	const char *name = special ? BPF_CORE_READ(special, name) : NULL;
	char first = 0;

	if (name)
		bpf_probe_read_kernel(&first, sizeof(first), name);
	return first == '[' ? name : NULL;
}

enum plain_memory {
	ANONYMOUS,
	HEAP,
	STACK
};

static __always_inline enum plain_memory memory_at(const struct task_struct *task, uint64_t start,
						   uint64_t end)
{
	const struct mm_struct___hooks *mm = more_of(task)->mm;

	if (start <= mm->brk && end > mm->start_brk)
		return HEAP;
	return start <= mm->start_stack && end >= mm->start_stack ? STACK : ANONYMOUS;
}

/* The draft has the range and the source. Not static, for the same reason as admit(). */
__noinline int send_mapping(uint32_t draft_index, uint32_t code, uint64_t now)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct draft *draft = find_draft(draft_index);

	if (!draft)
		return false;

	const struct source *source = &draft->source;
	struct lb_hook_mapping *record = &draft->mapping;
	bool greets = !code && source->dentry && is_greeting(source->dentry), wakes = greets;
	enum lb_hook_class class = code || greets ? LB_HOOK_CODE_MAPPINGS : LB_HOOK_DATA_MAPPINGS;
	enum plain_memory memory = memory_at(task, record->start, record->end);
	uint64_t size;

	if (is_refused(task, class) ||
	    !begin(&record->head, code ? LB_HOOK_CODE : LB_HOOK_DATA, task, now))
		return false;
	draft->size = code ? sizeof(*record) : DATA_RECORD_SIZE;
	if (code)
		wakes = describe_code(record, source, task, source->name);
	if (source->dentry)
		append_path(draft, source, task);
	else if (source->name)
		append_name(draft, source->name);
	else if (memory == HEAP)
		append_name(draft, "[heap]");
	else if (memory == STACK)
		append_name(draft, "[stack]");
	else
		append_name(draft, "//anon");
	size = *(volatile uint64_t *)&draft->size;
	return size <= sizeof(draft->bytes) && send(task, class, &record->head, size, wakes);
}

/*
 * Sends it unless the recorder knows as much: a JIT's page that goes back and forth between
 * writable and executable, or one more piece of a library's data. `occasion` is the same for two
 * calls only if no file can have been written between them.
 */
static __noinline void tell_of_mapping(struct vm_area_struct___hooks *area, uint32_t draft_index,
				       uint64_t occasion)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct draft *draft = find_draft(draft_index);
	struct file___hooks *file = area->vm_file ? BPF_CORE_READ(area, vm_file) : NULL;
	uint64_t start = area->vm_start, end = area->vm_end;
	bool code = area->vm_flags & VMA_EXECUTABLE, follows_data;
	uint64_t now = bpf_ktime_get_ns(), image = image_of(task), what, signature;
	struct sent *slot = &sent[image % CACHE_SLOTS], last = *slot;
	struct source source = {0};
	struct inode___hooks *inode;

	if (!draft)
		return;
	if (file)
		find_file(file, &source);
	else
		source.name = special_name(area);
	inode = source.backing;
	what = file ? mix((uint64_t)source.dentry, BPF_CORE_READ(inode, i_ino))
		    : (uint64_t)source.name + memory_at(task, start, end);
	/* With the time, for a process that was out of the scope in between. */
	what = mix(mix(image, what), now >> SECOND_SHIFT);
	follows_data = last.data == mix(mix(what, last.start), last.end);
	signature = mix(mix(what, start), end);
	if (code && file)
		signature = mix(signature, occasion);
	if (code ? last.code == signature
		 : follows_data && (file ? start >= last.start && end <= last.end
					 : start == last.start && end == last.end))
		return;
	draft->mapping.start = start;
	draft->mapping.end = end;
	draft->mapping.file_offset = area->vm_pgoff << config.page_shift;
	draft->source = source;
	if (!send_mapping(draft_index, code, now))
		*slot = (struct sent){0};
	else if (code)
		*slot = (struct sent){last.start, last.end, follows_data ? last.data : 0,
				      signature};
	else
		*slot = (struct sent){start, end, signature, 0};
}
