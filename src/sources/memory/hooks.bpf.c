/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Samples the first touch of pages, and times reclaim.
 *
 * One fault in N will not do. It is blind to the next touch of a page that it has sampled, to the
 * size of a page, and to what the kernel populates without a fault. So pages are chosen by address,
 * at the moment when one is allocated for the address that its thread last faulted on, or that its
 * system call is working through. A thread that gets no new page has touched nothing for the first
 * time.
 *
 * A place in the code that keeps touching and freeing gets only some of its watched pages sampled,
 * with larger weights. The others are marked in `unsampled`, so that no earlier stack keeps them.
 *
 * hooks.c attaches these by name, since kernels differ in which they have.
 */
#include "abi.h"
#include "capture/bpf/sample_shares.bpf.h"

#define GFP_MOVABLE 0x8
#define FAULT_ON_PRESENT 1
#define FAULT_ON_WRITE 2
#define FAULT_IN_USER_MODE 4
#define ANONYMOUS_PAGES 1
#define SHARED_PAGES 3
#define MADV_DONTNEED 4
#define MADV_POPULATE_WRITE 23
#define MREMAP_FIXED 2
#define LAST_ERROR ((uint64_t)-4095)
#define BLOCK (1ULL << LB_BLOCK_SHIFT)

enum x86_64_call {
	MMAP = 9,
	MUNMAP = 11,
	BRK = 12,
	MREMAP = 25,
	MADVISE = 28,
	MLOCK = 149,
	MLOCK2 = 325,
};

/* Most processes that come and go never have this much. */
#define SMALL_PROCESS (2 << 20)
#define SMALL_FREEING (256 << 10)

#define THREAD_SLOTS 4096
#define BUCKETS 4096
/* As in base/rate_limit.h: 100 samples a second for a place, and 300 for a cgroup. */
#define PLACE_COST 10000000ULL
#define PLACE_BURST 2048
#define CGROUP_COST 3333333ULL
#define CGROUP_BURST 8192
#define NOTICE_COST 2000000ULL
#define NOTICE_BURST (4096 * NOTICE_COST)
/* Beyond a burst, so many samples halve the chance of the next. */
#define SAMPLES_A_HALVING 32
#define MOST_HALVINGS 12

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs___memory {
	uint64_t di, si, dx, r10, r8, orig_ax, ip, sp;
};

struct percpu_counter {
	int64_t count;
};

typedef struct {
	int64_t counter;
} atomic_long_t;

struct mm_struct___memory {
	atomic_long_t pgtables_bytes;
	struct percpu_counter rss_stat[4];
};

/* Before Linux 6.2. */
struct mm_rss_stat {
	atomic_long_t count[4];
};

struct mm_struct___atomic {
	struct mm_rss_stat rss_stat;
};

struct task_struct___memory {
	unsigned long min_flt, maj_flt;
	struct mm_struct___memory *mm;
};

struct ma_state {
	unsigned long index, last;
};

struct vm_unmapped_area_info {
	unsigned long length;
};

#pragma clang attribute pop

/* Threads share a slot if their ids collide, and may then miss a touch. */
struct thread {
	uint64_t tid;
	uint64_t address;     /* of the fault that it is in, or 0... */
	uint64_t faults;      /* ...while it has finished this many */
	uint64_t page_tables; /* when that began */
	uint64_t call;	      /* a hash of the last system call of interest */
	uint64_t start, done; /* of the range that this populates */
	uint64_t reclaims_since;
};

struct bucket {
	struct lb_rate_limit limit;
	uint64_t touches;
};

DEFINE_MAP(threads, ARRAY, uint32_t, struct thread, THREAD_SLOTS);
DEFINE_MAP(buckets, ARRAY, uint32_t, struct bucket, 2 * BUCKETS);
DEFINE_MAP(reclaims, HASH, uint64_t, struct lb_reclaim, LB_MAX_RECLAIMERS);

const volatile uint64_t salt = 0;

uint32_t unsampled[LB_UNSAMPLED_SLOTS];
uint64_t reclaims_booked, reclaims_lost;

/* NULL outside the scope. */
static __always_inline struct thread *current_thread(struct task_struct *task)
{
	uint32_t index = (uint32_t)task->pid % THREAD_SLOTS;
	struct thread *thread;

	if (!in_scope(task) || !has_user_state(task) ||
	    !(thread = bpf_map_lookup_elem(&threads, &index)))
		return NULL;
	if (thread->tid != task->pid)
		*thread = (struct thread){task->pid};
	return thread;
}

static __always_inline const struct task_struct___memory *more_of(struct task_struct *task)
{
	return (const void *)task;
}

static __always_inline const struct pt_regs___memory *registers_of(struct task_struct *task)
{
	return (const void *)bpf_task_pt_regs(task);
}

static __always_inline uint64_t faults_of(struct task_struct *task)
{
	return more_of(task)->min_flt + more_of(task)->maj_flt;
}

static __always_inline uint64_t resident(struct task_struct *task, bool shared)
{
	const struct mm_struct___memory *mm = more_of(task)->mm;
	const struct mm_struct___atomic *old = (const void *)mm;
	int64_t pages;

	/* Probed, since the verifier of those kernels cannot index an array of a typedef. */
	if (bpf_core_type_exists(struct mm_rss_stat))
		pages = shared ? BPF_CORE_READ(old, rss_stat.count[SHARED_PAGES].counter)
			       : BPF_CORE_READ(old, rss_stat.count[ANONYMOUS_PAGES].counter);
	else
		pages = shared ? mm->rss_stat[SHARED_PAGES].count
			       : mm->rss_stat[ANONYMOUS_PAGES].count;
	return pages > 0 ? pages << LB_PAGE_SHIFT : 0;
}

static __always_inline bool is_small(struct task_struct *task)
{
	return resident(task, false) + resident(task, true) < SMALL_PROCESS;
}

static __always_inline uint64_t whole_pages(uint64_t size)
{
	return (size + PAGE - 1) / PAGE * PAGE;
}

static __always_inline bool has_watched_page(uint64_t address, uint64_t order)
{
	uint64_t watched = lb_watched_page(address >> LB_CELL_SHIFT, salt);

	return !((watched ^ address >> LB_PAGE_SHIFT) >> order);
}

/* Global, so that the verifier goes through it once. */
__noinline int mark_cell(int32_t pid, uint64_t cell, bool was_sent)
{
	struct lb_cell_mark mark = lb_cell_mark(pid, cell);

	if (!was_sent)
		unsampled[mark.slot] = mark.tag;
	else if (unsampled[mark.slot] == mark.tag)
		unsampled[mark.slot] = 0;
	return 0;
}

SEC("raw_tp")
int on_fault(uint64_t *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = current_thread(task);
	uint64_t address = arguments[0], cause = arguments[2];

	if (!thread)
		return 0;
	/* The taking of any sample can cause failed reads, in the middle of a fault or a call. */
	if (cause & FAULT_IN_USER_MODE)
		thread->call = 0;
	if (cause & FAULT_ON_WRITE) {
		thread->address = address;
		thread->faults = faults_of(task);
		thread->page_tables = more_of(task)->mm->pgtables_bytes.counter;
	}
	/* What was there has been freed. The page of zeroes will look resident in its place. */
	if (!(cause & (FAULT_ON_WRITE | FAULT_ON_PRESENT)) && has_watched_page(address, 0))
		mark_cell(visible_pid(task), address >> LB_CELL_SHIFT, false);
	return 0;
}

static __always_inline uint64_t call_of(const struct pt_regs___memory *registers)
{
	return lb_scramble(lb_scramble(registers->di ^ registers->orig_ax << 48) ^ registers->si) ^
	       registers->r8;
}

/* The kernel populates a range from its start. 0 if the thread is in no such call. */
static __always_inline uint64_t next_populated(struct task_struct *task, struct thread *thread,
					       uint64_t size)
{
	const struct pt_regs___memory *registers = registers_of(task);
	uint64_t number = registers->orig_ax, address;

	if (number != MMAP && number != MLOCK && number != MLOCK2 &&
	    (number != MADVISE || registers->dx != MADV_POPULATE_WRITE))
		return 0;
	if (thread->call != call_of(registers)) {
		thread->call = call_of(registers);
		thread->start = registers->di;
		thread->done = 0;
	}
	if (thread->done >= whole_pages(registers->si + thread->start % PAGE))
		thread->done = 0;
	address = thread->start + thread->done;
	thread->done += size;
	return address;
}

/* Cgroups have buckets apart from all else, where no choice of stack pointers can reach them. */
static __always_inline struct bucket *bucket_of(uint64_t key, bool is_cgroup)
{
	uint32_t index = lb_scramble(key ^ salt) % BUCKETS + is_cgroup * BUCKETS;

	return bpf_map_lookup_elem(&buckets, &index);
}

/* In memset() and its like, the word on top of the stack tells callers apart. */
static __always_inline uint64_t place_of(struct task_struct *task)
{
	const struct pt_regs___memory *registers = registers_of(task);
	uint64_t top = 0;

	bpf_probe_read_user(&top, sizeof(top), (void *)registers->sp);
	return lb_scramble(registers->ip ^ (uint64_t)task->tgid << 40) + registers->sp +
	       lb_scramble(top >> 22 ? top : 0);
}

static __always_inline uint64_t halvings_for(const struct lb_rate_limit *limit, uint64_t now,
					     uint64_t cost, uint64_t burst)
{
	return lb_sub_or_zero(lb_rate_debt(limit, now) / cost, burst) / SAMPLES_A_HALVING;
}

/* A ring that fills faster than it is read lasts longer so, and nothing is lost. */
static __always_inline uint64_t halvings_for_ring(void)
{
	struct lb_bpf_control *control = control_of(LB_BPF_TOUCHES);
	struct ring_use *use = control ? use_of(LB_BPF_TOUCHES, control) : NULL;

	return use ? lb_sub_or_zero(use->unread, control->wake_at) / (control->wake_at / 6 + 1) : 0;
}

/* Whether to sample a touch of so many cells: what each then stands for, or else 0. */
__noinline int draw(uint64_t cells)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct bucket *place = bucket_of(place_of(task), false);
	struct bucket *cgroup = bucket_of(cgroup_of_typed(task)->kn->id, true);
	uint64_t now = bpf_ktime_get_ns(), halvings, grains, turn;

	if (!place || !cgroup || !cells)
		return 0;
	halvings = LB_MAX(halvings_for(&place->limit, now, PLACE_COST, PLACE_BURST),
			  halvings_for(&cgroup->limit, now, CGROUP_COST, CGROUP_BURST));
	halvings = LB_MAX(halvings, halvings_for_ring());
	grains = (1ULL << LB_MIN(halvings, MOST_HALVINGS)) / cells ?: 1;
	/* One at random from each run of that many, which keeps the place's total nearly exact. */
	turn = place->touches++;
	if ((turn + lb_scramble(turn / grains ^ salt)) % grains)
		return 0;
	/* Or a storm would leave a debt that outlasts it by hours. */
	if (halvings < MOST_HALVINGS) {
		lb_rate_charge(&place->limit, now, PLACE_COST);
		lb_rate_charge(&cgroup->limit, now, CGROUP_COST);
	}
	return grains;
}

static __always_inline void sample_touch(void *context, struct task_struct *task,
					 struct lb_touch *touch, bool is_watched)
{
	uint64_t cells = is_watched ? touch->size >> LB_CELL_SHIFT ?: 1 : LB_CELLS_IN_BLOCK;
	uint32_t grains = touch->size < BLOCK && is_small(task) ? 0 : draw(cells);
	int32_t pid = visible_pid(task);
	bool is_sent;

	touch->anonymous = resident(task, false);
	touch->grains = is_watched ? grains : 0;
	touch->opens_block &= grains == 1;
	is_sent = (touch->grains || touch->opens_block) && admit_sample(LB_BPF_TOUCHES) &&
		  send_sample(context, LB_BPF_TOUCHES, touch, sizeof(*touch));
	for (uint64_t i = 0; is_watched && i < cells && i < LB_CELLS_IN_BLOCK; i++)
		mark_cell(pid, (touch->start >> LB_CELL_SHIFT) + i, is_sent);
}

SEC("raw_tp")
int on_allocation(uint64_t *arguments)
{
	uint64_t order = (uint32_t)arguments[1], address, size;
	struct lb_touch touch = {.kind = LB_TOUCHED};
	struct task_struct *task;
	struct thread *thread;
	bool is_watched;

	/* A process's pages are movable, and the kernel's own are not. */
	if (!(arguments[2] & GFP_MOVABLE) || !arguments[0] ||
	    order > LB_BLOCK_SHIFT - LB_PAGE_SHIFT)
		return 0;
	task = bpf_get_current_task_btf();
	if (!(thread = current_thread(task)))
		return 0;
	size = PAGE << order;
	address = thread->faults == faults_of(task) ? thread->address : 0;
	thread->address = 0;
	if (address)
		touch.opens_block = size < BLOCK &&
				    more_of(task)->mm->pgtables_bytes.counter > thread->page_tables;
	else if (!(address = next_populated(task, thread, size)))
		return 0;
	is_watched = has_watched_page(address, order);
	if (!is_watched && !touch.opens_block)
		return 0;
	touch.start = address & -size;
	touch.size = size;
	sample_touch(arguments, task, &touch, is_watched);
	return 0;
}

/* Without a stack. What is not sent is found gone by the next census. */
static __noinline void send_notice(void *context, uint32_t kind, uint64_t start, uint64_t size,
				   uint64_t moved_to)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct lb_bpf_control *control = control_of(LB_BPF_TOUCHES);
	struct ring_use *use = control ? use_of(LB_BPF_TOUCHES, control) : NULL;
	/* By size too, so that a habit of freeing little hides no large change. */
	struct bucket *bucket =
		bucket_of((uint64_t)task->tgid << 8 | kind << 1 | (size > 2 * BLOCK), false);
	struct {
		struct lb_bpf_sample header;
		struct lb_touch touch;
	} notice = {
		{sizeof(notice.touch), .cgroup_namespace = task->nsproxy->cgroup_ns->ns.inum},
		{start, whole_pages(size), moved_to, resident(task, false), .kind = kind},
	};

	if (!use || !bucket || is_small(task) ||
	    (kind == LB_FREED && (size < SMALL_FREEING || use->unread > control->cut_at)) ||
	    !lb_rate_spend(&bucket->limit, bpf_ktime_get_ns(),
			   NOTICE_COST * (kind == LB_MOVED ? 1 : 20), NOTICE_BURST) ||
	    !admit_sample(LB_BPF_TOUCHES))
		return;
	if (!bpf_perf_event_output(
		    context, &sample_outputs,
		    lb_bpf_output_key(LB_BPF_TOUCHES, bpf_get_smp_processor_id(), false), &notice,
		    sizeof(notice)) &&
	    use->unread + LB_BPF_RECORD_OVERHEAD < control->wake_at)
		use->unread += LB_BPF_RECORD_OVERHEAD;
}

/* The kernel has chosen an address for mmap() or mremap(). */
SEC("raw_tp")
int on_placement(uint64_t *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = current_thread(task);
	const struct pt_regs___memory *registers = registers_of(task);
	struct vm_unmapped_area_info *request = (void *)arguments[1];
	uint64_t address = arguments[0], number;

	if (!thread || address >= LAST_ERROR)
		return 0;
	number = registers->orig_ax;
	if (number != MMAP && number != MREMAP)
		return 0;
	/* It asks for a block more, to align the mapping for huge pages. */
	if (BPF_CORE_READ(request, length) ==
	    whole_pages(number == MMAP ? registers->si : registers->dx) + BLOCK)
		address = (address + BLOCK) & -BLOCK;
	thread->call = call_of(registers);
	thread->start = address;
	thread->done = 0;
	if (number == MREMAP)
		send_notice(arguments, LB_MOVED, registers->di,
			    LB_MIN(registers->si, registers->dx), address);
	return 0;
}

/* These hooks run several times in one call. */
static __always_inline bool is_new_call(struct thread *thread,
					const struct pt_regs___memory *registers)
{
	uint64_t before = thread->call;

	thread->call = call_of(registers);
	return thread->call != before;
}

/* A write to a tree of mappings. */
SEC("raw_tp")
int on_remapping(uint64_t *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = current_thread(task);
	const struct pt_regs___memory *registers = registers_of(task);
	struct ma_state *write = (void *)arguments[1];
	uint64_t number, start, size, to;

	if (!thread)
		return 0;
	number = registers->orig_ax;
	start = registers->di;
	size = registers->si;
	to = registers->r8;
	if (number == BRK && !arguments[3]) {
		start = BPF_CORE_READ(write, index);
		size = BPF_CORE_READ(write, last) + 1 - start;
	} else if (number == MREMAP && registers->r10 & MREMAP_FIXED) {
		size = LB_MIN(size, registers->dx);
	} else if (number != MUNMAP) {
		return 0;
	}
	if (is_new_call(thread, registers))
		send_notice(arguments, number == MREMAP ? LB_MOVED : LB_FREED, start, size, to);
	return 0;
}

/* A process's count of pages has changed. */
SEC("raw_tp")
int on_recount(uint64_t *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs___memory *registers = registers_of(task);
	struct thread *thread;

	if (in_scope(task) && registers->orig_ax == MADVISE && registers->dx == MADV_DONTNEED &&
	    (thread = current_thread(task)) && is_new_call(thread, registers))
		send_notice(arguments, LB_FREED, registers->di, registers->si, 0);
	return 0;
}

SEC("raw_tp")
int on_reclaim_begin(uint64_t *arguments)
{
	struct thread *thread = current_thread(bpf_get_current_task_btf());

	if (thread)
		thread->reclaims_since = bpf_ktime_get_ns();
	return 0;
}

SEC("raw_tp")
int on_reclaim_end(uint64_t *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = current_thread(task);
	struct lb_reclaim *total;
	uint64_t cgroup;

	if (!thread || !thread->reclaims_since)
		return 0;
	cgroup = cgroup_id_of(task);
	if (!(total = bpf_map_lookup_elem(&reclaims, &cgroup))) {
		struct lb_reclaim first = {0, visible_pid(task), visible_tid(task)};

		bpf_map_update_elem(&reclaims, &cgroup, &first, BPF_NOEXIST);
		total = bpf_map_lookup_elem(&reclaims, &cgroup);
	}
	if (total)
		__sync_fetch_and_add(&total->time, bpf_ktime_get_ns() - thread->reclaims_since);
	__sync_fetch_and_add(total ? &reclaims_booked : &reclaims_lost, 1);
	thread->reclaims_since = 0;
	return 0;
}
