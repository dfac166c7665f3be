#include "resolve/stacks/pipeline.h"

#include "base/clock.h"
#include "base/file_deadline.h"
#include "model/tenant.h"
#include "resolve/files/binary_cache.h"

#define MAX_KERNEL_FRAMES 128
#define MAX_USER_FRAMES (LB_MAX_STACK_DEPTH - MAX_KERNEL_FRAMES)
#define LONGEST_EXEC (100 * LB_MILLISECOND)
/* No runtime with a JIT is smaller. */
#define SMALLEST_JIT (4 * LB_MIB)
#define KERNEL_PID (-2)
/* A chain starts with a marker and the sample's own address. */
#define FIRST_CALLER 2

/* One sample's stack while it is built. */
struct job {
	struct lb_pipeline *pipeline;
	const struct lb_sample *sample;
	struct lb_process *process;
	uint64_t code; /* see code_state() */
	struct lb_code_finder finder;
	struct lb_raw_stack user;
	struct lb_built_stack built;
	bool is_in_runtime; /* a frame is in the binary of a language's runtime */
};

enum frame_flag {
	ENTERS_KERNEL = 1, /* its caller was interrupted, and made no call */
	UNMAPPED = 2,
	LASTING = 4, /* its address will keep this name */
	ROOT = 8,    /* it is a thread's first frame */
};

struct named_frame {
	lb_id id;
	uint32_t flags;
};

struct lb_error *lb_pipeline_init(struct lb_pipeline *pipeline, struct lb_catalog *catalog,
				  struct lb_notes *notes)
{
	static const uint64_t none;

	pipeline->late_replies = &none;
	pipeline->catalog = pipeline->native.catalog = catalog;
	pipeline->notes = pipeline->kernel.names.notes = notes;
	pipeline->unnamed.timed = notes && notes->timed;
	pipeline->cache.slots = calloc(LB_STACK_CACHE_MAX_SLOTS, sizeof(*pipeline->cache.slots));
	pipeline->cache.mask = LB_STACK_CACHE_MAX_SLOTS - 1;
	return pipeline->cache.slots ? NULL : lb_error_no_memory();
}

void lb_pipeline_release(struct lb_pipeline *pipeline)
{
	for (struct lb_language *language; (language = pipeline->languages);) {
		pipeline->languages = language->next;
		language->free(language);
	}
	lb_kernel_release(&pipeline->kernel);
	lb_native_frames_forget(&pipeline->native);
	lb_notes_release(&pipeline->unnamed);
	free(pipeline->cache.slots);
}

void lb_pipeline_move_unnamed(struct lb_pipeline *pipeline, lb_id task)
{
	lb_vector_for_each(note, &pipeline->unnamed.list) {
		note->type = LB_NOTE_NAMES;
		lb_notes_add_for(pipeline->notes, pipeline->catalog, task, *note);
	}
	lb_notes_release(&pipeline->unnamed);
}

/* If the file was first wanted too long ago, this only warns. */
static void await(struct job *job, struct lb_awaited_file file)
{
	if (!file.since)
		return;
	if (lb_now() >= file.since + LB_LONGEST_WAIT)
		lb_note_unread(&job->pipeline->unnamed, file.name);
	else if (!job->built.awaited)
		job->built.awaited = file.name;
}

static struct lb_binary *binary_of(struct job *job, struct lb_file *file)
{
	file->trial.tenant = job->process->tenant;

	struct lb_binary *binary = lb_file_binary(file);

	if (!binary)
		await(job, (struct lb_awaited_file){file->path, file->wanted_since});
	else if (!file->is_recognised && job->pipeline->vms)
		lb_vms_recognise(job->pipeline->vms, file, binary);
	job->is_in_runtime |= file->language;
	return binary;
}

/* Unwinding */

/* Inside exec the registers are still the old program's, and the mappings already the new one's. */
static bool is_inside_exec(struct job *job, struct lb_chain kernel)
{
	struct lb_pipeline *pipeline = job->pipeline;
	struct lb_kernel_frame frame = {.enters_kernel = true};
	bool cannot_tell = kernel.length < 2;

	if (lb_sample_in_user_mode(job->sample))
		job->process->exec_time = 0;
	if (!job->process->exec_time)
		return false;
	for (size_t i = 0; i < kernel.length && !frame.in_exec; i++) {
		frame = lb_kernel_frame(&pipeline->kernel, pipeline->catalog,
					lb_chain_at(kernel, i) - !frame.enters_kernel);
		cannot_tell |=
			!i && lb_get_frame(pipeline->catalog, frame.id)->flags & LB_FRAME_UNNAMED;
	}
	return frame.in_exec ||
	       (cannot_tell && job->sample->time < job->process->exec_time + LONGEST_EXEC);
}

static bool find_region(struct lb_code_finder *finder, uint64_t address,
			struct lb_code_region *region)
{
	struct job *job = LB_CONTAINER_OF(finder, struct job, finder);
	const struct lb_mapping *mapping = lb_mappings_find(job->process->code, address);

	if (!mapping)
		return false;

	struct lb_binary *binary = binary_of(job, mapping->file);

	*region =
		(struct lb_code_region){mapping->start, mapping->end, mapping->file_offset, binary,
					!binary && mapping->file->kind == LB_MODULE_ANONYMOUS};
	job->user.has_jit_frames |= region->anonymous;
	return true;
}

static void mark_jit_frames(struct job *job)
{
	struct lb_code_region region = {0};

	for (size_t i = 0; i < job->user.count; i++) {
		struct lb_raw_frame *frame = &job->user.frames[i];

		if ((frame->address - region.start < region.end - region.start ||
		     find_region(&job->finder, frame->address, &region)) &&
		    region.anonymous)
			frame->kind = LB_JIT_FRAME;
	}
}

static struct lb_user_state state_of(const struct job *job, struct lb_chain chain)
{
	const struct lb_sample *sample = job->sample;

	return (struct lb_user_state){
		.arch = sample->register_abi == PERF_SAMPLE_REGS_ABI_32 ? LB_ARCH_OTHER
									: job->pipeline->arch,
		.register_mask = sample->register_mask,
		.registers = sample->registers,
		.stack = sample->stack,
		.stack_size = sample->stack_size,
		.language = sample->language,
		.language_size = sample->language_size,
		.chain = chain.addresses,
		.chain_length = chain.length,
		.in_a_hurry = job->pipeline->is_recording,
	};
}

static enum lb_stack_end unwind(struct job *job, struct lb_chain chain)
{
	const struct lb_sample *sample = job->sample;
	uint64_t addresses[MAX_USER_FRAMES];
	struct lb_user_frames found = {addresses, LB_COUNT(addresses)};
	struct lb_user_state state = state_of(job, chain);

	if (!sample->register_mask && !chain.length) {
		bool kernel_thread =
			!job->process->code && job->process->complete && sample->chain_length;

		return kernel_thread ? LB_END_ROOT : LB_END_NO_USER_STACK;
	}

	enum lb_stack_end end = lb_unwind(&state, &job->finder, &found);

	for (size_t i = 0; i < found.count; i++)
		job->user.frames[i] = (struct lb_raw_frame){addresses[i], LB_NATIVE_FRAME};
	job->user.count = found.count;
	if (job->user.has_jit_frames)
		mark_jit_frames(job);
	return end;
}

/* A stack that ends in a JIT's code never reaches the binary that would show whose that is. */
static void look_at_large_binaries(struct job *job)
{
	size_t count;
	const struct lb_mapping *all = lb_mappings_list(job->process->code, &count);

	for (size_t i = 0; i < count && !job->is_in_runtime; i++)
		if (all[i].file->size >= SMALLEST_JIT && all[i].file->kind == LB_MODULE_FILE &&
		    (!all[i].file->is_recognised || all[i].file->language))
			binary_of(job, all[i].file);
}

/* False if it is left to the native unwinder. */
static bool unwind_in_vm(struct job *job, struct lb_vm_process *vm, struct lb_chain chain)
{
	struct lb_pipeline *pipeline = job->pipeline;
	struct lb_vm_sample sample = {pipeline->vms, vm, job->sample, job->process->code,
				      pipeline->catalog};
	struct lb_user_state state = state_of(job, chain);

	if (!vm || state.arch != LB_ARCH_NATIVE)
		return false;
	/* With only a call chain there is nothing to step through. A true perf map names more. */
	if (!state.register_mask && vm->reader->step && !vm->reader->has_stale_perf_map)
		return false;
	switch (lb_vms_enter(pipeline->vms, vm, job->sample)) {
	case LB_VM_NEEDS_RUN:
		job->user.count = job->user.has_jit_frames = 0;
		return job->built.needs_run = true;
	case LB_VM_WALK:
		job->built.end = lb_unwind_with_vm(&sample, &state, &job->finder, &job->user,
						   MAX_USER_FRAMES);
		job->built.activity = sample.activity;
		job->user.was_walked = true;
		return true;
	case LB_VM_BLOCKED:
		job->built.awaited = "a process's memory";
		return false;
	default:
		return false;
	}
}

static void unwind_any(struct job *job, struct lb_chain chain)
{
	struct lb_vms *vms = job->pipeline->vms;
	struct lb_vm_process *vm = vms ? lb_vms_find(vms, job->process) : NULL;

	if (unwind_in_vm(job, vm, chain))
		return;
	job->built.end = unwind(job, chain);
	if (!vms || vm)
		return;
	if (job->user.has_jit_frames)
		look_at_large_binaries(job);
	if (job->is_in_runtime)
		unwind_in_vm(job,
			     lb_vms_add(vms, job->process, job->sample->tid, job->sample->time),
			     chain);
}

/* Merging */

static bool find_code(const struct lb_raw_stack *stack, uint64_t address,
		      struct lb_mapped_code *code)
{
	const struct job *job = LB_CONTAINER_OF(stack, struct job, user);
	const struct lb_mapping *mapping = lb_mappings_find(job->process->code, address);

	if (mapping)
		*code = (struct lb_mapped_code){mapping->start,	    mapping->end,
						mapping->time,	    mapping->file->path,
						mapping->file->key, mapping->file->wanted_since};
	return mapping;
}

static void merge(struct job *job)
{
	struct lb_vms *vms = job->pipeline->vms;
	const struct lb_vm_process *vm =
		vms && job->user.has_jit_frames ? lb_vms_find(vms, job->process) : NULL;

	if (vm && vm->reader->has_stale_perf_map)
		return;
	for (struct lb_language *each = job->pipeline->languages; each; each = each->next)
		await(job, each->merge(each, &job->user));
}

/* Naming */

static struct named_frame work_out_name(struct job *job, const struct lb_raw_frame *frame)
{
	struct lb_pipeline *pipeline = job->pipeline;
	struct lb_language *language = frame->language;

	if (frame->kind == LB_KERNEL_FRAME) {
		struct lb_kernel_frame kernel =
			lb_kernel_frame(&pipeline->kernel, pipeline->catalog, frame->address);

		return (struct named_frame){kernel.id, (kernel.enters_kernel ? ENTERS_KERNEL : 0) |
							       (kernel.is_lasting ? LASTING : 0)};
	}

	const struct lb_mapping *mapping = lb_mappings_find(job->process->code, frame->address);

	if (frame->kind == LB_NATIVE_FRAME && mapping) {
		struct lb_binary *binary = binary_of(job, mapping->file);
		uint64_t late_replies = *pipeline->late_replies;
		lb_id id = lb_native_frame(&pipeline->native, mapping, binary, frame->address);

		return (struct named_frame){
			id, binary && late_replies == *pipeline->late_replies ? LASTING : 0};
	}

	const char *name = language ? language->name(language, &job->user, frame) : NULL;

	return (struct named_frame){
		lb_frame_without_binary(&pipeline->native, mapping, frame->address, name),
		mapping ? 0 : UNMAPPED};
}

static inline uint64_t digest_of_address(const struct lb_sample *sample, bool in_kernel,
					 uint64_t address)
{
	return lb_hash_u64(address +
			   (uint32_t)(in_kernel ? KERNEL_PID : sample->pid) * lb_hash_seed);
}

static inline uint64_t key_of_frame(const struct lb_pipeline *pipeline,
				    const struct lb_sample *sample, uint64_t code, bool in_kernel,
				    uint64_t address)
{
	return lb_cache_key(digest_of_address(sample, in_kernel, address),
			    in_kernel ? pipeline->kernel.version : code);
}

/* Live, one more table would cost more in misses of the CPU's cache than it saved. */
static inline struct named_frame name_frame(struct job *job, const struct lb_raw_frame *frame)
{
	struct lb_pipeline *pipeline = job->pipeline;

	if (frame->id)
		return (struct named_frame){frame->id, LASTING};
	if (!pipeline->is_recording)
		return work_out_name(job, frame);

	uint64_t key = key_of_frame(pipeline, job->sample, job->code,
				    frame->kind == LB_KERNEL_FRAME, frame->address);
	struct lb_cache_slot *slot = lb_cache_slot(&pipeline->cache, key);

	if (slot->key != key) {
		struct named_frame named = work_out_name(job, frame);

		*slot = (struct lb_cache_slot){key, named.id, named.flags | LASTING};
	}
	return (struct named_frame){slot->id, slot->detail};
}

/* Interning */

/* By its id where that is known: without offsets, all the calls in a function are then one. */
static inline uint64_t identity_of(const struct lb_raw_frame *frame)
{
	return frame->id ?: frame->address ^ (uint64_t)(frame->kind + 1) << 56;
}

/*
 * The keys of a live sample's callers, each with all outside it. Code in a file counts by its place
 * there, so that the processes of one program share their stacks wherever they have mapped it.
 */
static void find_live_keys(const struct job *job, const struct lb_raw_frame *frames, size_t count,
			   uint64_t *keys)
{
	const struct lb_pipeline *pipeline = job->pipeline;
	uint64_t key = lb_hash_pair(pipeline->kernel.version, pipeline->catalog->generation);
	const struct lb_mapping *mapping = NULL;

	for (size_t i = count; i-- > 1;) {
		const struct lb_raw_frame *frame = &frames[i];
		uint64_t place = 0;

		if (!frame->id && frame->kind == LB_NATIVE_FRAME) {
			if (!mapping ||
			    frame->address - mapping->start >= mapping->end - mapping->start)
				mapping = lb_mappings_find(job->process->code, frame->address);
			if (mapping)
				place = lb_native_frame_key(&pipeline->native, mapping,
							    frame->address);
		}
		if (!place && !frame->id)
			key = frame->kind == LB_KERNEL_FRAME ? lb_hash_u64(key)
							     : lb_hash_u64(key ^ job->code);
		keys[i] = key = lb_hash_u64(key ^ (place ?: identity_of(frame)));
		__builtin_prefetch(lb_cache_slot(&pipeline->cache, key));
	}
}

/* Only its callee's name shows whether a kernel frame's address is a return address. */
static lb_id intern(struct job *job, struct lb_raw_frame *frames, size_t count)
{
	struct lb_pipeline *pipeline = job->pipeline;
	struct named_frame named[LB_MAX_STACK_DEPTH];
	uint64_t keys[LB_MAX_STACK_DEPTH], key = lb_hash_pair(pipeline->kernel.version, job->code);
	size_t unknown = 0;
	lb_id stack = 0;

	if (pipeline->is_recording)
		for (size_t i = count; i-- > 1;)
			keys[i] = key = lb_hash_u64(key ^ identity_of(&frames[i]));
	else
		find_live_keys(job, frames, count, keys);
	for (; unknown < count; unknown++) {
		struct lb_raw_frame *frame = &frames[unknown];
		const struct lb_cache_slot *known;

		if (unknown && frame->kind == LB_KERNEL_FRAME &&
		    !(named[unknown - 1].flags & ENTERS_KERNEL)) {
			frame->address--;
			keys[unknown] = ~keys[unknown];
		}
		if (unknown && (known = lb_cache_find(&pipeline->cache, keys[unknown]))) {
			stack = known->id;
			break;
		}
		named[unknown] = name_frame(job, frame);
	}
	for (bool lasting = true; unknown--;) {
		stack = lb_add_stack(pipeline->catalog,
				     (struct lb_stack){stack, named[unknown].id});
		lasting = lasting && named[unknown].flags & LASTING;
		if (unknown && lasting)
			lb_cache_put(&pipeline->cache,
				     (struct lb_cache_slot){keys[unknown], stack});
	}
	return stack;
}

/* A key for all that the ids of a process's frames depend on. */
static inline uint64_t code_state(struct lb_pipeline *pipeline, const struct lb_process *process)
{
	/* A JIT's names go by the process's id, though a fork shares the mappings. */
	return lb_hash_pair(lb_mappings_serial(process->code, &pipeline->mapping_serials),
			    pipeline->is_recording ? (uint32_t)process->pid
						   : pipeline->catalog->generation);
}

/* Shortcuts for a recording's call chains */

static bool has_only_a_chain(const struct lb_sample *sample)
{
	return !sample->register_abi && !sample->stack_size;
}

static struct lb_chain entries_of(const struct lb_sample *sample)
{
	return (struct lb_chain){sample->chain, sample->chain_length};
}

uint64_t lb_pipeline_prefetch(const struct lb_pipeline *pipeline, const struct lb_sample *sample)
{
	struct lb_chain entries = entries_of(sample);
	bool in_kernel = lb_sample_in_kernel(sample);

	if (!has_only_a_chain(sample) || entries.length < FIRST_CALLER ||
	    !(in_kernel || lb_sample_in_user_mode(sample)) ||
	    lb_chain_at(entries, 1) != sample->ip || sample->ip >= PERF_CONTEXT_MAX)
		return 0;

	uint64_t digest = lb_hash_chain(
		lb_hash_pair((uint64_t)sample->pid << 16 | sample->misc, lb_chain_at(entries, 0)),
		lb_chain_after(entries, FIRST_CALLER));

	/* On arm64 the innermost frame's rule has a say in its callers. */
	if (pipeline->arch == LB_ARCH_ARM64 && !in_kernel)
		digest = lb_hash_pair(digest, sample->ip);
	__builtin_prefetch(lb_cache_slot(&pipeline->cache, digest));
	__builtin_prefetch(
		lb_cache_slot(&pipeline->cache, digest_of_address(sample, in_kernel, sample->ip)));
	return digest;
}

/* Markers in an odd order can make another address than the sample's own the innermost. */
static bool starts_at_ip(const struct lb_sample *sample, struct lb_chain kernel,
			 struct lb_chain user)
{
	struct lb_chain innermost = kernel.length ? kernel : user;

	return innermost.length && lb_sample_in_kernel(sample) == !!kernel.length &&
	       innermost.addresses == lb_chain_after(entries_of(sample), 1).addresses;
}

/* The innermost user frame of a chain. None where it takes more steps than naming to tell. */
static inline struct named_frame name_leaf(struct job *job, uint64_t address)
{
	const struct lb_cache_slot *known =
		lb_cache_find(&job->pipeline->cache,
			      key_of_frame(job->pipeline, job->sample, job->code, false, address));

	if (known)
		return (struct named_frame){known->detail & UNMAPPED ? 0 : known->id};

	const struct lb_mapping *mapping = lb_mappings_find(job->process->code, address);

	if (!mapping || mapping->file->kind == LB_MODULE_ANONYMOUS)
		return (struct named_frame){0};
	return name_frame(job, &(struct lb_raw_frame){address, LB_NATIVE_FRAME});
}

/*
 * The frame of a return address in a chain, or none if it is no code. On x86 that does not depend
 * on its neighbours, so the steps are taken once, for a chain of two.
 */
__attribute__((noinline)) static struct named_frame name_caller(struct job *job, uint64_t key,
								uint64_t leaf, uint64_t address)
{
	/* Garbage seldom recurs, and is not worth a slot. */
	if (!lb_mappings_find(job->process->code, address - 1))
		return (struct named_frame){0};

	uint64_t pair[] = {leaf, address};
	struct lb_raw_frame frames[LB_COUNT(pair)];
	struct job part = *job;

	part.user.frames = frames;

	bool is_root = unwind(&part, (struct lb_chain){pair, LB_COUNT(pair)}) == LB_END_ROOT;

	if (part.user.count < LB_COUNT(pair))
		return (struct named_frame){0};
	merge(&part);

	struct named_frame named = {name_frame(&part, &frames[1]).id, is_root ? ROOT : 0};

	lb_cache_put(&job->pipeline->cache, (struct lb_cache_slot){key, named.id, named.flags});
	return named;
}

/* Unwinds, merges and names by what is known of each address. False where that cannot be done. */
static bool follow_chain(struct job *job, struct lb_chain chain)
{
	struct lb_raw_frame *frames = job->user.frames;
	size_t count = 0;

	if (!job->pipeline->is_recording || job->pipeline->arch != LB_ARCH_X86_64 ||
	    !has_only_a_chain(job->sample) || !chain.length || chain.length > MAX_USER_FRAMES)
		return false;

	const struct lb_stack_cache cache = job->pipeline->cache;
	uint64_t leaf = lb_chain_at(chain, 0), state = ~job->code;
	struct named_frame named = name_leaf(job, leaf);

	while (named.id) {
		frames[count++] = (struct lb_raw_frame){.kind = LB_NATIVE_FRAME, .id = named.id};
		if (named.flags & ROOT || count == chain.length)
			break;

		uint64_t address = lb_chain_at(chain, count), key = lb_hash_u64(state ^ address);
		const struct lb_cache_slot *slot = lb_cache_slot(&cache, key);

		named = slot->key == key ? (struct named_frame){slot->id, slot->detail}
					 : name_caller(job, key, leaf, address);
	}
	job->user.count = count;
	job->built.end = named.flags & ROOT ? LB_END_ROOT : LB_END_FRAME_POINTERS;
	return count;
}

/* The key of all but the innermost frame of the sample that has this digest. */
static inline uint64_t key_of_callers(const struct lb_pipeline *pipeline,
				      const struct lb_process *process, uint64_t code,
				      uint64_t digest, uint32_t leaf_flags)
{
	uint64_t facts = pipeline->kernel.version << 2 | process->complete << 1 |
			 !!(leaf_flags & ENTERS_KERNEL);

	return lb_cache_key(digest, lb_hash_u64(code ^ facts));
}

static inline struct lb_built_stack recall(struct lb_catalog *catalog,
					   const struct lb_cache_slot *callers, lb_id leaf)
{
	return (struct lb_built_stack){lb_add_stack(catalog, (struct lb_stack){callers->id, leaf}),
				       callers->detail};
}

/* All the steps */

static void take_steps(struct job *job, struct lb_chain kernel, struct lb_chain user,
		       struct lb_raw_frame frames[LB_MAX_STACK_DEPTH])
{
	uint64_t late_replies = *job->pipeline->late_replies;

	kernel.length = LB_MIN(kernel.length, MAX_KERNEL_FRAMES);
	for (size_t i = 0; i < kernel.length; i++)
		frames[i] = (struct lb_raw_frame){lb_chain_at(kernel, i), LB_KERNEL_FRAME};
	job->user.frames = frames + kernel.length;
	if (job->process->exec_time && is_inside_exec(job, kernel)) {
		job->built.end = LB_END_NO_USER_STACK;
	} else if (!follow_chain(job, user)) {
		unwind_any(job, user);
		if (!job->built.needs_run)
			merge(job);
	}
	job->built.stack = intern(job, frames, kernel.length + job->user.count);
	if (late_replies != *job->pipeline->late_replies)
		await(job, (struct lb_awaited_file){"a binary", lb_now()});
}

/* Part by part: a compiler clears so large a whole with an instruction that is slow to start. */
static inline void start_job(struct job *job, struct lb_pipeline *pipeline,
			     const struct lb_thread *thread, const struct lb_sample *sample,
			     uint64_t code)
{
	struct lb_process *process = job->process = thread->process;

	job->pipeline = pipeline;
	job->sample = sample;
	job->code = code;
	job->finder = (struct lb_code_finder){find_region};
	job->user = (struct lb_raw_stack){process->pid,
					  thread->tid,
					  process->serial,
					  sample->time,
					  thread->exit_time,
					  .find_code = find_code,
					  .origin = process->origin};
	job->built = (struct lb_built_stack){0};
	job->is_in_runtime = false;
}

/* Not inlined, so that a sample that is known does not pay for setting up a job. */
__attribute__((noinline)) static void build(struct lb_pipeline *pipeline,
					    const struct lb_thread *thread,
					    const struct lb_sample *sample, uint64_t code,
					    uint64_t digest, struct lb_built_stack *built)
{
	struct lb_process *process = thread->process;
	struct job job;
	struct lb_raw_frame frames[LB_MAX_STACK_DEPTH];
	struct named_frame leaf = {0};
	struct lb_chain kernel, user;

	start_job(&job, pipeline, thread, sample, code);
	pipeline->kernel.time = sample->time;
	if (digest)
		leaf = lb_sample_in_kernel(sample)
			       ? name_frame(&job,
					    &(struct lb_raw_frame){sample->ip, LB_KERNEL_FRAME})
			       : name_leaf(&job, sample->ip);

	uint64_t key = leaf.id ? key_of_callers(pipeline, process, code, digest, leaf.flags) : 0;

	if (key && lb_cache_find(&pipeline->cache, key)) {
		*built = recall(pipeline->catalog, lb_cache_slot(&pipeline->cache, key), leaf.id);
		return;
	}
	lb_chain_split(sample, &kernel, &user);
	take_steps(&job, kernel, user, frames);
	if (key && starts_at_ip(sample, kernel, user))
		lb_cache_put(&pipeline->cache,
			     (struct lb_cache_slot){
				     key, lb_get_stack(pipeline->catalog, job.built.stack)->caller,
				     job.built.end});
	*built = job.built;
}

void lb_pipeline_build(struct lb_pipeline *pipeline, struct lb_thread *thread,
		       const struct lb_sample *sample, uint64_t digest,
		       struct lb_built_stack *built)
{
	const struct lb_process *process = thread->process;
	uint64_t code = code_state(pipeline, process);
	const struct lb_cache_slot *leaf = NULL, *callers = NULL;

	if (process->lost_mappings)
		lb_note(&pipeline->unnamed, "some frames have no names: the recorder's tables of "
					    "mappings were full, and their container had the most");
	/* Inside an exec, a stack depends on its time too. */
	if (process->exec_time)
		digest = 0;
	if (digest)
		leaf = lb_cache_find(&pipeline->cache,
				     key_of_frame(pipeline, sample, code,
						  lb_sample_in_kernel(sample), sample->ip));
	if (leaf && !(leaf->detail & UNMAPPED))
		callers = lb_cache_find(&pipeline->cache, key_of_callers(pipeline, process, code,
									 digest, leaf->detail));
	if (callers)
		*built = recall(pipeline->catalog, callers, leaf->id);
	else
		build(pipeline, thread, sample, code, digest, built);
}
