#include "resolve/stacks/vms.h"

#include "base/abandonable.h"
#include "base/shortage.h"
#include "languages/image.h"
#include "resolve/files/binary_cache.h"

#define CACHE_MEMORY (8 * LB_MIB)
#define STATE_MEMORY (16 * LB_MIB)
/* Which also bounds their number, at what the table of the BPF walkers holds. */
#define LEAST_FOR_A_PROCESS (4 * LB_KIB)
#define MAX_BLOCKED 32
#define MAX_KNOWN_FILES 1024
/* For one process's reads in one batch. Its tenant is then left alone for as long again. */
#define READING_TIME (200 * LB_MILLISECOND)
#define BLOCKED_WAIT LB_SECOND
#define YOUTH (3 * LB_SECOND)
#define SOONEST_LOOK (25 * LB_MILLISECOND)
#define LATEST_ATTEMPT (10 * LB_SECOND)

/* Of one binary. */
struct shared_symbols {
	struct lb_vm_symbols symbols;
	size_t users;
};

/* What a reader has learnt from a process is believed only of that process's tenant. */
struct lb_vm_runtime {
	struct lb_vm_binary binary;
	struct shared_symbols *shared;
	size_t users;
	uint64_t used_at;
	lb_tenant_id tenant;
	size_t memory; /* as charged to it */
};

void lb_vms_init(struct lb_vms *vms)
{
	vms->caches.bound = CACHE_MEMORY;
	vms->attached.bound = STATE_MEMORY;
	vms->blocked.bound = MAX_BLOCKED;
	vms->next_look = LB_FOREVER;
}

void lb_vms_allow_images(struct lb_vms *vms)
{
	if ((vms->image_directory = secure_getenv("LOOKBACK_SAVE_IMAGES")))
		vms->saved_steps =
			lb_watched(calloc(LB_MAX_STACK_DEPTH, sizeof(*vms->saved_steps)));
}

static lb_tenant_id tenant_of(const struct lb_vm_process *process)
{
	return process->instance.cache.tenant;
}

static size_t memory_of_process(const struct lb_vm_reader *reader)
{
	return LB_MAX(LEAST_FOR_A_PROCESS, sizeof(struct lb_vm_process) + reader->state_size);
}

static bool admit(struct lb_vms *vms, lb_tenant_id tenant, const struct lb_vm_reader *reader,
		  size_t memory)
{
	if (lb_shares_admit(&vms->attached, tenant, memory))
		return true;
	lb_note(vms->notes, "some %s frames are missing: too many processes run it", reader->name);
	return false;
}

/* Recognising */

static void free_symbols(struct shared_symbols *shared)
{
	if (shared)
		lb_vm_symbols_release(&shared->symbols);
	free(shared);
}

/* NULL for a binary that is no runtime. */
static struct shared_symbols *symbols_of(struct lb_vms *vms, struct lb_file *file,
					 struct lb_binary *binary)
{
	uint32_t serial = lb_file_binary_serial(file);
	struct shared_symbols *shared = lb_map_get_pointer(&vms->binaries, serial);
	struct lb_cursor found = lb_binary_named_symbols(binary);

	if (shared || !lb_cursor_left(&found) || !(shared = lb_watched(calloc(1, sizeof(*shared)))))
		return shared;
	lb_buffer_put(&shared->symbols.found, found.next, lb_cursor_left(&found));
	if (!lb_vm_symbols_index(&shared->symbols, lb_vm_readers))
		lb_notice_failure(ENOMEM);
	else if (shared->symbols.reader && lb_map_put_pointer(&vms->binaries, serial, shared))
		return shared;
	free_symbols(shared);
	return NULL;
}

void lb_vms_see_file(struct lb_vms *vms, const struct lb_file *file)
{
	if (file->size < LB_SMALLEST_RUNTIME)
		return;
	if (!lb_map_get(&file->owner->fingerprints, file->inode_key))
		vms->suspected_at = lb_now();
	else if (lb_map_get(&vms->known_files, file->inode_key))
		vms->next_look = LB_MIN(vms->next_look, lb_now() + SOONEST_LOOK);
}

void lb_vms_recognise(struct lb_vms *vms, struct lb_file *file, struct lb_binary *binary)
{
	const struct shared_symbols *shared = symbols_of(vms, file, binary);

	file->is_recognised = true;
	file->language = shared ? shared->symbols.reader->language : LB_LANGUAGE_NONE;
	if (vms->known_files.count >= MAX_KNOWN_FILES)
		lb_map_clear(&vms->known_files);
	if (shared)
		lb_map_put(&vms->known_files, file->inode_key, true);
}

/* V8 maps a part of its binary a second time. */
static const struct lb_mapping *largest_runtime_mapping(const struct lb_process *process)
{
	size_t count;
	const struct lb_mapping *all = lb_mappings_list(process->code, &count), *best = NULL;

	for (size_t i = 0; i < count; i++)
		if (all[i].file->language &&
		    (!best || all[i].end - all[i].start > best->end - best->start))
			best = &all[i];
	return best;
}

/* A mapping's first page may also hold the end of a segment that has another bias. */
static bool find_bias(const struct lb_mapping *mapping, struct lb_binary *binary, uint64_t *bias)
{
	uint64_t inside = LB_MIN((mapping->end - mapping->start) / 2, 64 * LB_KIB), linked;
	bool is_loaded = lb_binary_address(binary, mapping->file_offset + inside, &linked);

	*bias = mapping->start + inside - linked;
	return is_loaded;
}

static struct lb_vm_runtime *runtime_of(struct lb_vms *vms, struct lb_file *file,
					struct lb_binary *binary, lb_tenant_id tenant)
{
	struct shared_symbols *shared = symbols_of(vms, file, binary);
	uint64_t key = lb_hash_pair(lb_file_binary_serial(file), tenant);
	struct lb_vm_runtime *runtime = lb_map_get_pointer(&vms->runtimes, key);

	if (runtime || !shared)
		return runtime;

	const struct lb_vm_symbols *symbols = &shared->symbols;
	size_t memory = sizeof(*runtime) + symbols->reader->binary_state_size +
			symbols->found.capacity +
			symbols->sorted.capacity * sizeof(*symbols->sorted.items);

	if (!admit(vms, tenant, symbols->reader, memory))
		return NULL;
	if (!(runtime = lb_map_get_or_add(&vms->runtimes, key, sizeof(*runtime)))) {
		lb_shares_give_back(&vms->attached, tenant, memory);
		return NULL;
	}
	*runtime = (struct lb_vm_runtime){{symbols}, shared, .tenant = tenant, .memory = memory};
	shared->users++;
	return runtime;
}

struct lb_vm_process *lb_vms_add(struct lb_vms *vms, const struct lb_process *process, pid_t tid,
				 uint64_t time)
{
	const struct lb_mapping *mapping = largest_runtime_mapping(process);
	struct lb_binary *binary = mapping ? lb_file_binary(mapping->file) : NULL;
	struct lb_vm_runtime *runtime;
	struct lb_vm_process *added;
	uint64_t bias;

	if (!binary || !find_bias(mapping, binary, &bias) ||
	    !(runtime = runtime_of(vms, mapping->file, binary, process->tenant)) ||
	    (!vms->blocks && !(vms->blocks = lb_watched(calloc(1, sizeof(*vms->blocks))))))
		return NULL;

	const struct lb_vm_reader *reader = runtime->shared->symbols.reader;

	if (!admit(vms, process->tenant, reader, memory_of_process(reader)))
		return NULL;
	if (!(added = lb_map_get_or_add(&vms->processes, process->serial, sizeof(*added)))) {
		lb_shares_give_back(&vms->attached, process->tenant, memory_of_process(reader));
		return NULL;
	}
	*added = (struct lb_vm_process){
		.instance = {{process->pid, LB_ARCH_NATIVE, &added->live.memory, bias},
			     &runtime->binary,
			     {&vms->caches, process->tenant}},
		.reader = reader,
		.runtime = runtime,
		.serial = process->serial,
		.mapped_at = process->is_forked ? time : mapping->time,
		.known_at = time,
		.tid = tid,
		.status = LB_VM_NOT_YET,
	};
	lb_live_memory_init(&added->live, vms->blocks);
	runtime->users++;
	return added;
}

/* Attaching */

static bool is_current(const struct lb_vms *vms, const struct lb_vm_process *process)
{
	const struct lb_process *now =
		lb_map_get_pointer(&vms->tasks->processes, process->instance.vm.pid);

	return now && now->serial == process->serial;
}

static void remove_bpf_entry(struct lb_vms *vms, pid_t pid)
{
	if (vms->walkers && lb_map_get(&vms->in_bpf, pid))
		vms->walkers->remove(vms->walkers, pid);
	lb_map_remove(&vms->in_bpf, pid);
}

static void add_bpf_entry(struct lb_vms *vms, struct lb_vm_process *process)
{
	const struct lb_vm *vm = &process->instance.vm;

	if (!vms->walkers || !vm->bpf_entry_size || !is_current(vms, process))
		return;
	remove_bpf_entry(vms, vm->pid);
	process->lacks_bpf_entry =
		!lb_map_put(&vms->in_bpf, vm->pid, process->serial) ||
		!vms->walkers->add(vms->walkers, vm->pid, process->reader->language, vm->bpf_entry,
				   vm->bpf_entry_size);
}

/* Looks come ever more seldom, so that they cost a long life no more than a short one. */
static uint64_t interval_at(const struct lb_vm_process *process, uint64_t now)
{
	return LB_MAX(SOONEST_LOOK, lb_sub_or_zero(now, process->mapped_at) / 3);
}

static bool wants_attempt(const struct lb_vm_process *process, uint64_t now)
{
	return process->status == LB_VM_NOT_YET && !process->blocked &&
	       now >= process->next_attempt;
}

static bool is_refused(const struct lb_vm_process *process)
{
	return process->open_error && process->open_error != ESRCH && process->open_error != ENOENT;
}

static void attach(struct lb_vms *vms, struct lb_vm_process *process)
{
	struct lb_live_memory *live = &process->live;

	if (live->is_off || !wants_attempt(process, vms->batch_time))
		return;
	/* After an exec the same pid leads to another program's memory. */
	if (!process->is_opened) {
		process->open_error = is_current(vms, process)
					      ? lb_live_memory_open(live, process->instance.vm.pid,
								    process->tid, process->known_at)
					      : ESRCH;
		process->is_opened = !process->open_error;
	}
	/* One that has ended can still be attached to by a reader that needs no more memory. */
	if (live->fd >= 0 || (process->instance.binary->is_prepared && !is_refused(process)))
		process->status = lb_vm_attach(&process->instance);
	if (process->status == LB_VM_READY)
		add_bpf_entry(vms, process);
	process->next_attempt =
		vms->batch_time + LB_MIN(interval_at(process, vms->batch_time), LATEST_ATTEMPT);
}

static bool wants_observing(const struct lb_vm_process *process, uint64_t since)
{
	return process->reader->observe && process->status == LB_VM_READY &&
	       process->live.fd >= 0 && !process->blocked && process->observed_at < since;
}

static void attach_and_observe(struct lb_vms *vms, struct lb_vm_process *process)
{
	attach(vms, process);
	if (process->live.is_off || !wants_observing(process, vms->batch_time))
		return;
	lb_vm_observe(&process->instance);
	process->observed_at = vms->batch_time;
}

/* Reading */

static void make_room_in_caches(struct lb_vms *vms, lb_tenant_id asker)
{
	while (vms->caches.total > vms->caches.bound) {
		lb_tenant_id loser = lb_shares_loser(&vms->caches, asker, 0);
		struct lb_code_cache *largest = NULL;

		lb_map_for_each(entry, &vms->processes) {
			struct lb_code_cache *cache =
				&((struct lb_vm_process *)entry->pointer)->instance.cache;

			if (cache->tenant == loser && (!largest || cache->memory > largest->memory))
				largest = cache;
		}
		if (!largest || !largest->memory)
			return;
		lb_code_cache_evict(largest);
	}
}

static void end_block(struct lb_vms *vms, struct lb_vm_process *process)
{
	lb_background_job_free(LB_STEAL(process->blocked));
	lb_shares_give_back(&vms->blocked, tenant_of(process), 1);
	vms->deadline->arrivals++;
}

static bool is_held_up(const struct lb_vms *vms, const struct lb_vm_process *process)
{
	lb_tenant_id tenant = tenant_of(process);

	return process->blocked || vms->batch_time < lb_map_get(&vms->resting, tenant) ||
	       !lb_share_admits(lb_shares_held(&vms->blocked, tenant), 1, vms->blocked.total,
				vms->blocked.bound);
}

static void make_current(struct lb_vms *vms, struct lb_vm_process *process)
{
	struct lb_vm *vm = &process->instance.vm;

	vms->current = process;
	if (process->blocked && lb_background_job_collect(process->blocked, 0))
		end_block(vms, process);
	make_room_in_caches(vms, tenant_of(process));
	process->live.is_off = vms->has_no_thread || is_held_up(vms, process);
	if (vm->batch == vms->batch)
		return;
	vm->batch = vms->batch;
	vm->now = vms->batch_time;
	process->live.time_left = READING_TIME;
	lb_memory_refresh(vm->memory);
}

static void note_lack(struct lb_vms *vms, struct lb_vm_process *process, uint64_t time)
{
	const char *name = process->reader->name, *version = process->instance.vm.version;

	/* Warnings expire, so it is renewed while samples come. */
	if (process->noted_at && time < process->noted_at + LB_SECOND)
		return;
	process->noted_at = time;
	if (process->status == LB_VM_UNSUPPORTED)
		lb_note(vms->notes,
			"%s %s has no frames: lookback cannot read that version or build", name,
			*version ? version : "of an unknown version");
	else if (process->status == LB_VM_READY)
		lb_note(vms->notes, "%s frames are missing: %s", name,
			vms->walkers ? "the BPF program's table of processes is full"
				     : "reading them takes BPF, and so root");
	else if (process->open_error == EACCES || process->open_error == EPERM)
		lb_note(vms->notes,
			"%s frames are missing: reading a process's memory takes CAP_SYS_PTRACE",
			name);
	else if (is_refused(process))
		lb_note(vms->notes, "%s frames are missing: cannot read a process's memory: %s",
			name, strerror(process->open_error));
	else if (process->live.fd < 0 && !process->live.is_off)
		lb_note(vms->notes,
			"some %s frames are missing: a process ended before it was read", name);
	else if (time > process->mapped_at + YOUTH)
		lb_note(vms->notes, "%s frames are missing: a process's runtime could not be read",
			name);
}

enum lb_vm_access lb_vms_enter(struct lb_vms *vms, struct lb_vm_process *process,
			       const struct lb_sample *sample)
{
	bool has_nothing =
		process->reader->needs_bpf && !sample->language_size && !sample->stillness;

	if (!process->is_opened) {
		process->tid = sample->tid;
		process->known_at = sample->time;
	}
	if (process->status == LB_VM_READY && has_nothing) {
		if (!vms->walkers || process->lacks_bpf_entry)
			note_lack(vms, process, sample->time);
		return LB_VM_NO_FRAMES;
	}
	if (process->status == LB_VM_READY || wants_attempt(process, lb_now()) ||
	    process->blocked) {
		if (!vms->is_running)
			return LB_VM_NEEDS_RUN;
		make_current(vms, process);
		if (is_held_up(vms, process)) {
			process->blocked_at = process->blocked_at ?: vms->batch_time;
			if (vms->batch_time < process->blocked_at + BLOCKED_WAIT &&
			    !sample->stillness)
				return LB_VM_BLOCKED;
			lb_note(vms->notes,
				"some %s frames have no names: reading a process's memory blocked",
				process->reader->name);
		} else {
			process->blocked_at = 0;
		}
		attach_and_observe(vms, process);
	}
	if (process->status != LB_VM_READY)
		note_lack(vms, process, sample->time);
	return process->status == LB_VM_READY && !has_nothing ? LB_VM_WALK : LB_VM_NO_FRAMES;
}

static void leave_behind(struct lb_vms *vms, struct lb_background_job *job)
{
	struct lb_vm_process *process = vms->current;
	uint64_t *time_left = &process->live.time_left, start = lb_now();
	bool was_slow = !lb_background_job_is_under_way(job);
	/* A busy host can hold a thread up for as long, and a snapshot's samples cannot wait. */
	bool has_ended =
		was_slow ||
		(vms->deadline->meanwhile &&
		 lb_file_deadline_await(vms->deadline, job,
					lb_sub_or_zero(start + *time_left, LB_LONGEST_WAIT)));

	*time_left = lb_sub_or_zero(*time_left, lb_now() - start + LB_BLOCKED_AFTER);
	if (!has_ended && lb_shares_take(&vms->blocked, tenant_of(process), 1)) {
		process->blocked = job;
		return;
	}
	lb_background_job_free(job);
	if (was_slow || !has_ended || !*time_left)
		vms->has_no_thread =
			!lb_map_put(&vms->resting, tenant_of(process), lb_now() + READING_TIME);
}

void lb_vms_run(struct lb_vms *vms, void (*work)(void *context), void *context)
{
	struct lb_background_job *abandoned = NULL;

	vms->is_running = true;
	vms->has_no_thread = false;
	vms->batch++;
	vms->batch_time = lb_now();
	do {
		if (abandoned)
			leave_behind(vms, LB_STEAL(abandoned));
		if (!vms->has_no_thread)
			vms->has_no_thread = lb_note_error(
				vms->notes,
				lb_error_prefix(lb_call_abandonable(work, context, &abandoned),
						"cannot read runtimes' frames"));
	} while (abandoned);
	if (vms->has_no_thread)
		work(context);
	vms->is_running = false;
}

pid_t lb_vm_host_tid(struct lb_vm_process *process, pid_t own_tid)
{
	LB_CLEANUP(lb_vector_release) lb_pid_list tids = {0};
	pid_t tid = lb_map_get(&process->host_tids, own_tid);
	int64_t number;

	if (tid || lb_now() < process->tids_listed_at + LB_SECOND)
		return tid;
	process->tids_listed_at = lb_now();
	lb_map_clear(&process->host_tids);
	lb_proc_list_threads(process->instance.vm.pid, &tids);
	lb_vector_for_each(each, &tids)
		if (lb_proc_status_number(*each, "NSpid", &number))
			lb_map_put(&process->host_tids, number, *each);
	return lb_map_get(&process->host_tids, own_tid);
}

/* Lifetimes */

static void free_process(struct lb_vms *vms, struct lb_vm_process *process)
{
	if (process->blocked)
		end_block(vms, process);
	lb_shares_give_back(&vms->attached, tenant_of(process), memory_of_process(process->reader));
	process->runtime->users--;
	process->runtime->used_at = lb_now();
	lb_live_memory_close(&process->live);
	lb_vm_instance_release(&process->instance);
	lb_map_release(&process->host_tids);
	free(process);
}

static bool wants_visit(const struct lb_vms *vms, const struct lb_vm_process *process, uint64_t now)
{
	return !process->gone_at &&
	       (wants_attempt(process, now) || wants_observing(process, vms->advanced_at));
}

struct sweep {
	struct lb_vms *vms;
	uint64_t now, oldest_waiting;
	bool wants_run;
};

static bool sweep_process(struct lb_map_entry *entry, void *context)
{
	struct sweep *sweep = context;
	struct lb_vms *vms = sweep->vms;
	struct lb_vm_process *process = entry->pointer;
	pid_t pid = process->instance.vm.pid;

	if (process->blocked && lb_background_job_collect(process->blocked, 0))
		end_block(vms, process);
	if (!process->gone_at && !is_current(vms, process)) {
		process->gone_at = sweep->now;
		if (lb_map_get(&vms->in_bpf, pid) == process->serial)
			remove_bpf_entry(vms, pid);
	}
	/* One that blocks keeps its place, so that their threads are bounded too. */
	if (process->gone_at && sweep->oldest_waiting > process->gone_at && !process->blocked) {
		free_process(vms, process);
		return true;
	}
	sweep->wants_run |= wants_visit(vms, process, sweep->now);
	return false;
}

static bool sweep_runtime(struct lb_map_entry *entry, void *context)
{
	const struct sweep *sweep = context;
	struct lb_vm_runtime *runtime = entry->pointer;

	if (runtime->users || sweep->now < runtime->used_at + LB_MINUTE)
		return false;
	lb_shares_give_back(&sweep->vms->attached, runtime->tenant, runtime->memory);
	runtime->shared->users--;
	free(runtime->binary.state);
	free(runtime);
	return true;
}

static bool sweep_symbols(struct lb_map_entry *entry, void *context)
{
	if (((struct shared_symbols *)entry->pointer)->users)
		return false;
	free_symbols(entry->pointer);
	return true;
}

static bool has_rested(struct lb_map_entry *entry, void *now)
{
	return entry->value <= *(const uint64_t *)now;
}

/* False while it is too soon to tell. */
static bool add_if_known(struct lb_vms *vms, const struct lb_process *process, uint64_t horizon)
{
	size_t count;
	const struct lb_mapping *all = lb_mappings_list(process->code, &count);

	for (size_t i = 0; i < count; i++) {
		struct lb_file *file = all[i].file;

		if (!file->language && !lb_map_get(&vms->known_files, file->inode_key))
			continue;

		/* Until its first sample it has its parent's tenant, though it may be a new
		 * container. */
		struct lb_process placed = *process;

		file->trial.tenant = placed.tenant = file->owner->tenants->find(
			file->owner->tenants, process->pid, process->pid);

		struct lb_binary *binary = lb_file_binary(file);

		if (!binary)
			return file->unreadable;
		lb_vms_recognise(vms, file, binary);
		return !file->language || lb_vms_add(vms, &placed, process->pid, horizon);
	}
	return true;
}

/* Those that have yet to be sampled: a BPF walker must know of them by then. */
static void add_unsampled(struct lb_vms *vms, uint64_t horizon)
{
	lb_map_for_each(entry, &vms->tasks->processes) {
		struct lb_process *process = entry->pointer;
		size_t count;

		lb_mappings_list(process->code, &count);

		uint64_t state = lb_hash_pair(count, vms->known_files.count);

		if (process->searched_for_vm == state || lb_vms_find(vms, process))
			continue;

		const struct lb_thread *main =
			lb_tasks_find(vms->tasks, process->pid, process->pid);

		if (!main || main->exit_time || add_if_known(vms, process, horizon))
			process->searched_for_vm = state;
	}
}

static void visit_all(void *context)
{
	struct lb_vms *vms = context;

	lb_map_for_each(entry, &vms->processes)
		if (wants_visit(vms, entry->pointer, vms->batch_time)) {
			make_current(vms, entry->pointer);
			attach_and_observe(vms, entry->pointer);
		}
}

static uint64_t plan_next_look(const struct lb_vms *vms, uint64_t now)
{
	uint64_t next = LB_FOREVER, since_suspicion = now - vms->suspected_at;

	/* It is recognised only once a sample has gone through it. */
	if (since_suspicion < LB_SECOND / 2)
		next = now + LB_MAX(2 * SOONEST_LOOK, since_suspicion);
	lb_map_for_each(entry, &vms->processes) {
		const struct lb_vm_process *process = entry->pointer;

		if (process->live.fd >= 0 && process->status != LB_VM_UNSUPPORTED &&
		    !process->gone_at && now < process->mapped_at + YOUTH)
			next = LB_MIN(next, now + interval_at(process, now));
	}
	return next;
}

void lb_vms_advance(struct lb_vms *vms, uint64_t horizon, uint64_t oldest_waiting)
{
	struct sweep sweep = {vms, lb_now(), oldest_waiting};

	if (vms->known_files.count)
		add_unsampled(vms, horizon);
	lb_map_remove_if(&vms->processes, sweep_process, &sweep);
	lb_map_remove_if(&vms->runtimes, sweep_runtime, &sweep);
	lb_map_remove_if(&vms->binaries, sweep_symbols, NULL);
	lb_map_remove_if(&vms->resting, has_rested, &sweep.now);
	if (sweep.wants_run)
		lb_vms_run(vms, visit_all, vms);
	vms->advanced_at = lb_now();
	vms->next_look = plan_next_look(vms, vms->advanced_at);
}

void lb_vms_set_walkers(struct lb_vms *vms, struct lb_bpf_walkers *walkers)
{
	vms->walkers = walkers;
	lb_map_clear(&vms->in_bpf);
	lb_map_for_each(entry, &vms->processes)
		if (((struct lb_vm_process *)entry->pointer)->status == LB_VM_READY)
			add_bpf_entry(vms, entry->pointer);
}

void lb_vms_release(struct lb_vms *vms)
{
	lb_map_for_each(entry, &vms->processes)
		free_process(vms, entry->pointer);
	lb_map_remove_if(&vms->runtimes, sweep_runtime, &(struct sweep){vms, LB_FOREVER});
	lb_map_remove_if(&vms->binaries, sweep_symbols, NULL);
	lb_map_release(&vms->processes);
	lb_map_release(&vms->runtimes);
	lb_map_release(&vms->binaries);
	lb_map_release(&vms->known_files);
	lb_map_release(&vms->in_bpf);
	lb_map_release(&vms->resting);
	lb_shares_release(&vms->caches);
	lb_shares_release(&vms->attached);
	lb_shares_release(&vms->blocked);
	free(vms->blocks);
	free(vms->saved_steps);
}
