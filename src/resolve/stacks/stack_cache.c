#include "resolve/stacks/stack_cache.h"

#include "resolve/stacks/frames.h"
#include "resolve/stacks/stacks.h"

#define SLOTS 32768
#define RECENT_TASKS 64
#define KERNEL_PID (-2)
/* A chain starts with a marker and the sample's own address. */
#define FIRST_CALLER 2

struct slot {
	uint64_t key;
	lb_id id; /* of a stack or a frame */
	uint32_t detail;
};

struct recent_task {
	uint64_t serial;
	uint64_t cgroup_id;
	struct lb_thread *thread;
	pid_t pid, tid;
	lb_id task;
};

struct lb_stack_cache {
	struct lb_resolver *resolver;
	/* Each state of the tasks, of the kernel's code or of a process's has a number of its own.
	 */
	uint64_t serials;
	uint64_t tasks_serial;
	uint64_t kernel_serial;
	struct recent_task recent[RECENT_TASKS];
	struct slot slots[SLOTS];
};

/* One sample's stack while it is put together. */
struct job {
	struct lb_stack_cache *cache;
	struct lb_thread *thread;
	const struct lb_sample *sample;
	uint64_t code; /* a key for all that the names of its process's addresses depend on */
	enum lb_stack_end end;
};

struct lb_stack_cache *lb_stack_cache_new(struct lb_resolver *resolver)
{
	struct lb_stack_cache *cache = calloc(1, sizeof(*cache));

	if (!cache)
		return NULL;
	cache->resolver = resolver;
	lb_stack_cache_forget_kernel(cache); /* 0 stands for a process without mappings */
	return cache;
}

void lb_stack_cache_free(struct lb_stack_cache *cache)
{
	free(cache);
}

void lb_stack_cache_forget_tasks(struct lb_stack_cache *cache)
{
	cache->tasks_serial = ++cache->serials;
}

void lb_stack_cache_forget_kernel(struct lb_stack_cache *cache)
{
	cache->kernel_serial = ++cache->serials;
}

static inline uint64_t key_of_chain(uint64_t key, struct lb_chain chain)
{
	size_t i = chain.length % 2;

	if (i)
		key = lb_hash_u64(key ^ lb_chain_at(chain, 0));
	/* Two addresses a multiplication. Nobody can make a factor 0 without knowing the seed. */
	for (; i < chain.length; i += 2) {
		__uint128_t product = (__uint128_t)(key ^ lb_chain_at(chain, i)) *
				      (lb_hash_seed ^ lb_chain_at(chain, i + 1));

		key = (uint64_t)(product >> 64) ^ (uint64_t)product;
	}
	return lb_hash_u64(key ^ chain.length);
}

/* It holds the key only if that is known. */
static inline struct slot *slot_of(struct lb_stack_cache *cache, uint64_t key)
{
	return &cache->slots[key % SLOTS];
}

static inline struct slot put(struct lb_stack_cache *cache, struct slot slot)
{
	return *slot_of(cache, slot.key) = slot;
}

static lb_id add_stack(const struct job *job, lb_id caller, lb_id frame)
{
	return lb_add_stack(job->cache->resolver->catalog, (struct lb_stack){caller, frame});
}

/* The first alone chooses the slot, so that this can be fetched before the second is known. */
static inline uint64_t key_in_state(uint64_t digest, uint64_t state)
{
	return digest ^ state * SLOTS;
}

static inline uint64_t digest_of_address(pid_t pid, uint64_t address)
{
	return lb_hash_u64(address + (uint32_t)pid * lb_hash_seed);
}

/* Its detail says whether the address is in any mapping. */
static inline struct slot user_frame(const struct job *job, uint64_t address)
{
	struct lb_resolver *resolver = job->cache->resolver;
	uint64_t key = key_in_state(digest_of_address(job->sample->pid, address), job->code);

	if (slot_of(job->cache, key)->key == key)
		return *slot_of(job->cache, key);

	lb_id frame = lb_user_frame(resolver, job->thread, address);

	return put(job->cache,
		   (struct slot){key, frame, lb_get_frame(resolver->catalog, frame)->module != 0});
}

/* Its detail says whether its caller was interrupted. */
static inline struct slot kernel_frame(struct lb_stack_cache *cache, uint64_t address)
{
	struct lb_resolver *resolver = cache->resolver;
	uint64_t key = key_in_state(digest_of_address(KERNEL_PID, address), cache->kernel_serial);

	if (slot_of(cache, key)->key == key)
		return *slot_of(cache, key);

	struct lb_kernel_frame frame =
		lb_kernel_frame(&resolver->kernel, resolver->catalog, address);

	return put(cache, (struct slot){key, frame.id, frame.enters_kernel});
}

/*
 * Each key stands for a frame and its callers, so the innermost known one is enough. Sets *stack to
 * that, where there is one, and says how many frames lie inside it.
 */
static inline size_t count_unknown(struct lb_stack_cache *cache, const uint64_t *keys, size_t count,
				   lb_id *stack)
{
	size_t unknown = 0;

	while (unknown < count && slot_of(cache, keys[unknown])->key != keys[unknown])
		unknown++;
	if (unknown < count)
		*stack = slot_of(cache, keys[unknown])->id;
	return unknown;
}

/* Puts frames, the innermost first, on top of `stack`. Only those that are new there cost much. */
static lb_id pile_up(const struct job *job, lb_id stack, const lb_id *frames, size_t count)
{
	uint64_t keys[LB_MAX(LB_MAX_USER_FRAMES, LB_MAX_KERNEL_FRAMES)], key = lb_hash_u64(stack);
	struct lb_stack_cache *cache = job->cache;

	for (size_t i = count; i-- > 0;)
		keys[i] = key = lb_hash_u64(key ^ frames[i]);
	for (size_t unknown = count_unknown(cache, keys, count, &stack); unknown--;) {
		stack = add_stack(job, stack, frames[unknown]);
		put(cache, (struct slot){keys[unknown], stack});
	}
	return stack;
}

static lb_id unwind(struct job *job, struct lb_chain chain)
{
	uint64_t addresses[LB_MAX_USER_FRAMES], keys[LB_MAX_USER_FRAMES], key = job->code;
	struct lb_user_frames user = {addresses, LB_COUNT(addresses)};
	struct lb_stack_cache *cache = job->cache;
	lb_id stack = 0;

	job->end = lb_unwind_user(cache->resolver, job->thread->process, job->sample, chain, &user);
	for (size_t i = user.count; i-- > 0;)
		keys[i] = key = lb_hash_pair(key, addresses[i]);
	for (size_t unknown = count_unknown(cache, keys, user.count, &stack); unknown--;) {
		stack = add_stack(job, stack, user_frame(job, addresses[unknown]).id);
		put(cache, (struct slot){keys[unknown], stack});
	}
	return stack;
}

/* Whether the stack follows from the addresses alone. */
static bool has_only_a_chain(const struct lb_sample *sample)
{
	return !sample->register_abi && !sample->stack_size;
}

/* What a return address in a chain comes to. */
enum link {
	LINK_BROKEN, /* it is no code, so the chain is garbage from there on */
	LINK_ROOT,
	LINK_SOUND,
};

/* On x86 that does not depend on its neighbours, so a chain of two tells. */
static struct slot ask_about_link(const struct job *job, uint64_t key, uint64_t leaf,
				  uint64_t address)
{
	uint64_t pair[] = {leaf, address}, found[LB_COUNT(pair)];
	struct lb_user_frames frames = {found, LB_COUNT(found)};
	enum lb_stack_end end =
		lb_unwind_user(job->cache->resolver, job->thread->process, job->sample,
			       (struct lb_chain){pair, LB_COUNT(pair)}, &frames);

	if (frames.count < LB_COUNT(pair))
		return (struct slot){key, 0, LINK_BROKEN};
	return put(job->cache,
		   (struct slot){key, lb_user_frame(job->cache->resolver, job->thread, found[1]),
				 end == LB_END_ROOT ? LINK_ROOT : LINK_SOUND});
}

static inline struct slot link_at(const struct job *job, struct lb_chain chain, size_t index)
{
	uint64_t address = lb_chain_at(chain, index), key = lb_hash_u64(~job->code ^ address);

	if (slot_of(job->cache, key)->key == key)
		return *slot_of(job->cache, key);
	/* Garbage seldom recurs, and is not worth a slot or a question. */
	if (!lb_mappings_find(job->thread->process->code, address - 1))
		return (struct slot){key, 0, LINK_BROKEN};
	return ask_about_link(job, key, lb_chain_at(chain, 0), address);
}

static lb_id user_stack(struct job *job, struct lb_chain chain)
{
	if (!has_only_a_chain(job->sample) || job->cache->resolver->arch != LB_ARCH_X86_64 ||
	    !chain.length || chain.length > LB_MAX_USER_FRAMES)
		return unwind(job, chain);

	struct slot leaf = user_frame(job, lb_chain_at(chain, 0));
	lb_id frames[LB_MAX_USER_FRAMES];
	size_t count = 0;

	if (!leaf.detail)
		return unwind(job, chain);
	frames[count++] = leaf.id;
	job->end = LB_END_FRAME_POINTERS;
	while (count < chain.length && job->end != LB_END_ROOT) {
		struct slot link = link_at(job, chain, count);

		if (link.detail == LINK_BROKEN)
			break;
		if (link.detail == LINK_ROOT)
			job->end = LB_END_ROOT;
		frames[count++] = link.id;
	}
	return pile_up(job, 0, frames, count);
}

/* Under the kernel's frames. Those few places recur, innermost address and all. */
static lb_id user_stack_below(struct job *job, struct lb_chain chain)
{
	if (!has_only_a_chain(job->sample) || !chain.length)
		return unwind(job, chain);

	uint64_t key = key_of_chain(job->code, chain);
	const struct slot *known = slot_of(job->cache, key);

	if (known->key != key) {
		lb_id stack = user_stack(job, chain);

		put(job->cache, (struct slot){key, stack, job->end});
	}
	job->end = known->detail;
	return known->id;
}

static lb_id with_kernel_callers(const struct job *job, lb_id user, struct lb_chain chain,
				 struct slot frame)
{
	lb_id frames[LB_MAX_KERNEL_FRAMES];
	size_t count = LB_MIN(chain.length, LB_MAX_KERNEL_FRAMES);

	for (size_t i = 1; i < count; i++) {
		frame = kernel_frame(job->cache, lb_chain_at(chain, i) - !frame.detail);
		frames[i] = frame.id;
	}
	return pile_up(job, user, frames + 1, count - 1);
}

static lb_id with_kernel_frames(const struct job *job, lb_id user, struct lb_chain chain)
{
	struct lb_stack_cache *cache = job->cache;
	struct slot leaf = kernel_frame(cache, lb_chain_at(chain, 0));
	uint64_t below = lb_hash_pair(cache->kernel_serial, (uint64_t)user << 1 | leaf.detail);
	uint64_t key = key_of_chain(below, lb_chain_after(chain, 1));

	if (slot_of(cache, key)->key != key)
		put(cache, (struct slot){key, with_kernel_callers(job, user, chain, leaf)});
	return add_stack(job, slot_of(cache, key)->id, leaf.id);
}

static struct lb_chain entries_of(const struct lb_sample *sample)
{
	return (struct lb_chain){sample->chain, sample->chain_length};
}

/* Where `key` is not 0, it remembers under that all but the innermost frame. */
static lb_id put_together(struct job *job, uint64_t key)
{
	struct lb_chain kernel, user;

	lb_chain_split(job->sample, &kernel, &user);

	lb_id stack = kernel.length ? with_kernel_frames(job, user_stack_below(job, user), kernel)
				    : user_stack(job, user);
	struct lb_chain innermost = kernel.length ? kernel : user;

	/* Markers in an odd order can make another address the innermost. */
	if (key && innermost.length && lb_sample_in_kernel(job->sample) == !!kernel.length &&
	    innermost.addresses == lb_chain_after(entries_of(job->sample), 1).addresses)
		put(job->cache,
		    (struct slot){key, lb_get_stack(job->cache->resolver->catalog, stack)->caller,
				  job->end});
	return stack;
}

static inline uint64_t digest_of_leaf(const struct lb_sample *sample)
{
	return digest_of_address(lb_sample_in_kernel(sample) ? KERNEL_PID : sample->pid,
				 sample->ip);
}

/* The innermost address seldom recurs, and its callers mostly do. The digest is of those, or 0. */
uint64_t lb_stack_cache_expect(struct lb_stack_cache *cache, const struct lb_sample *sample)
{
	struct lb_chain entries = entries_of(sample);

	if (!has_only_a_chain(sample) || entries.length < FIRST_CALLER ||
	    !(lb_sample_in_kernel(sample) || lb_sample_in_user_mode(sample)) ||
	    lb_chain_at(entries, 1) != sample->ip || sample->ip >= PERF_CONTEXT_MAX)
		return 0;

	uint64_t digest = key_of_chain(
		lb_hash_pair((uint64_t)sample->pid << 16 | sample->misc, lb_chain_at(entries, 0)),
		lb_chain_after(entries, FIRST_CALLER));

	/* On arm64 the innermost frame's rule has a say in its callers. */
	if (cache->resolver->arch == LB_ARCH_ARM64 && !lb_sample_in_kernel(sample))
		digest = lb_hash_pair(digest, sample->ip);
	__builtin_prefetch(slot_of(cache, digest));
	__builtin_prefetch(slot_of(cache, digest_of_leaf(sample)));
	return digest;
}

static lb_id whole_stack(struct job *job, uint64_t digest)
{
	struct lb_stack_cache *cache = job->cache;
	bool kernel = lb_sample_in_kernel(job->sample);

	if (!digest)
		return put_together(job, 0);

	struct slot leaf =
		kernel ? kernel_frame(cache, job->sample->ip) : user_frame(job, job->sample->ip);

	if (!kernel && !leaf.detail)
		return put_together(job, 0);

	uint64_t facts =
		cache->kernel_serial << 2 | job->thread->process->complete << 1 | leaf.detail;
	uint64_t key = key_in_state(digest, lb_hash_u64(job->code ^ facts));
	const struct slot *callers = slot_of(cache, key);

	if (callers->key != key)
		return put_together(job, key);
	job->end = callers->detail;
	return add_stack(job, callers->id, leaf.id);
}

static const struct recent_task *task_of(struct lb_stack_cache *cache,
					 const struct lb_sample *sample)
{
	struct recent_task *recent = &cache->recent[(uint32_t)sample->tid % RECENT_TASKS];
	pid_t pid = sample->pid, tid = sample->tid;

	if (recent->thread && recent->serial == cache->tasks_serial && recent->tid == tid &&
	    recent->pid == pid && recent->cgroup_id == sample->cgroup_id)
		return recent;

	lb_id task = lb_resolve_task(cache->resolver, pid, tid, sample->cgroup_id, sample->time);

	*recent = (struct recent_task){cache->tasks_serial,
				       sample->cgroup_id,
				       lb_tasks_find(&cache->resolver->tasks, pid, tid),
				       pid,
				       tid,
				       task};
	return recent;
}

void lb_stack_cache_sample(struct lb_stack_cache *cache, const struct lb_sample *sample,
			   uint64_t digest, struct lb_event *event)
{
	const struct recent_task *recent = task_of(cache, sample);

	/* Inside an exec, a stack depends on its time too. */
	if (!recent->thread || recent->thread->process->exec_time) {
		event->at[LB_COL_STACK] = event->at[LB_COL_STACK_END] = 0;
		lb_error_free(lb_resolve_sample(cache->resolver, sample, event, NULL));
		return;
	}

	/* A JIT's names go by the process's id, though a fork shares the mappings. */
	uint64_t code =
		lb_hash_pair(lb_mappings_serial(recent->thread->process->code, &cache->serials),
			     (uint32_t)sample->pid);
	struct job job = {cache, recent->thread, sample, code};

	event->at[LB_COL_TIME] = sample->time;
	event->at[LB_COL_CPU] = sample->cpu == LB_NO_CPU ? LB_ABSENT : sample->cpu;
	event->at[LB_COL_WEIGHT] = sample->period;
	event->at[LB_COL_TASK] = recent->task;
	event->at[LB_COL_STACK] = whole_stack(&job, digest);
	event->at[LB_COL_STACK_END] = job.end;
}
