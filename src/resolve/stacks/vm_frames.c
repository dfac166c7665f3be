#include "resolve/stacks/vm_frames.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/io/file.h"
#include "base/text.h"
#include "languages/image.h"
#include "resolve/tasks/task_rows.h"

#define MAX_IMAGES 256

struct job {
	struct lb_vm_sample *of;
	struct lb_unwind_guide guide;
	const struct lb_mapping *mapping; /* of the last frame */
	struct lb_saved_step *steps;	  /* only while images are saved */
	size_t step_count;
	struct lb_machine_frame frames[LB_MAX_STACK_DEPTH];
	struct lb_vm_walk walk;
};

static struct lb_machine_frame describe(struct job *job, uint64_t address, uint64_t sp)
{
	const struct lb_mapping *mapping = job->mapping;

	if (!mapping || address - mapping->start >= mapping->end - mapping->start)
		mapping = job->mapping = lb_mappings_find(job->of->code, address);
	if (!mapping)
		return (struct lb_machine_frame){address, sp};

	const struct lb_file *file = mapping->file;
	bool is_anonymous = file->kind == LB_MODULE_ANONYMOUS && !file->cached;

	return (struct lb_machine_frame){
		address, sp, is_anonymous, file->language == job->of->process->reader->language,
		.is_shared = is_anonymous && (lb_starts_with(file->path, "/dev/zero") ||
					      lb_starts_with(file->path, "/anon_hugepage"))};
}

static bool offer_frame(struct lb_unwind_guide *guide, const struct lb_offered_frame *frame,
			struct lb_registers *registers, enum lb_stack_end *end)
{
	struct job *job = LB_CONTAINER_OF(guide, struct job, guide);
	unsigned sp = lb_abi_of(LB_ARCH_NATIVE)->sp;
	size_t index = frame->index;

	job->frames[index] = describe(job, frame->address,
				      lb_register_known(registers, sp) ? registers->values[sp] : 0);
	job->frames[index].has_rule = frame->has_rule;
	job->walk.stack.count = index + 1;
	if (!job->of->process->reader->step)
		return false;
	if (job->steps)
		job->steps[job->step_count++] =
			(struct lb_saved_step){job->frames[index], *registers, frame->interrupted};

	enum lb_vm_step step = lb_vm_walk_step(&job->walk, registers, frame->interrupted);

	*end = step == LB_VM_STEPPED ? LB_END_UNKNOWN : job->walk.stack.end ?: LB_END_BAD_FRAME;
	return step != LB_VM_NOT_MINE;
}

static pid_t find_own_tid(struct lb_vm_walk *walk)
{
	int64_t tid;

	return lb_proc_status_number(walk->stack.tid, "NSpid", &tid) ? tid : 0;
}

static struct lb_vm_stack stack_of(const struct job *job, const struct lb_user_state *state,
				   bool is_still)
{
	const struct lb_sample *sample = job->of->sample;
	struct lb_vm_stack stack = {
		.tid = sample->tid,
		.time = sample->time,
		.is_wait = sample->is_wait,
		.is_still = is_still,
		.copy = sample->stack,
		.copy_size = sample->stack_size,
		.bpf = sample->language,
		.bpf_size = sample->language_size,
		.frames = job->frames,
	};

	lb_registers_load(&stack.registers, state);
	stack.copy_start = stack.registers.values[lb_abi_of(LB_ARCH_NATIVE)->sp];
	return stack;
}

static void save_image(struct job *job, const char *directory, struct lb_vm_stack given)
{
	struct lb_vms *vms = job->of->vms;
	const struct lb_vm_instance *instance = job->walk.instance;
	struct lb_walk_record record = {instance, given, find_own_tid(&job->walk), job->steps,
					job->step_count};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer image = {0};

	lb_describe_walk(&job->walk, &text);
	if (!lb_image_capture(&record, lb_buffer_text(&text), &image))
		return;
	lb_buffer_clear(&text);
	lb_buffer_printf(&text, "%s/%s-%d-%03zu.image", directory,
			 lb_language_name(job->of->process->reader->language), instance->vm.pid,
			 vms->images_saved++);

	LB_AUTOCLOSE int fd =
		open(lb_buffer_text(&text), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || !lb_write_all(fd, image.bytes, image.size))
		lb_note_error(vms->notes,
			      lb_error_os(errno, "cannot save an image in %s", directory));
}

static void walk(struct job *job, const struct lb_user_state *state, struct lb_code_finder *finder,
		 size_t capacity, bool is_still)
{
	struct lb_vms *vms = job->of->vms;
	struct lb_vm_stack *stack = &job->walk.stack;
	uint64_t addresses[LB_MAX_STACK_DEPTH];
	struct lb_user_frames found = {addresses, capacity, .guide = &job->guide};

	job->steps = vms->images_saved < MAX_IMAGES ? vms->saved_steps : NULL;
	job->step_count = 0;
	*stack = stack_of(job, state, is_still);
	lb_vm_walk_begin(&job->walk);
	stack->end = lb_unwind(state, finder, &found);
	/* Frames in no mapping, and those of a bare chain, were not offered. */
	for (size_t i = 0; i < found.count; i++)
		if (i >= stack->count || job->frames[i].address != addresses[i])
			job->frames[i] = describe(job, addresses[i], 0);
	stack->count = found.count;

	enum lb_stack_end unwound = stack->end;

	lb_vm_walk_merge(&job->walk);
	if (job->steps && job->walk.added_count) {
		struct lb_vm_stack given = stack_of(job, state, is_still);

		given.count = found.count;
		given.end = unwound;
		save_image(job, vms->image_directory, given);
	}
}

static uint32_t frame_flags(const struct lb_added_frame *added)
{
	return (added->flags & LB_VM_INLINED ? LB_FRAME_INLINED : 0) |
	       (added->flags & LB_VM_PLUMBING ? LB_FRAME_RUNTIME : 0);
}

/* False if they do not all fit. */
static bool interleave(const struct job *job, struct lb_raw_stack *user, size_t capacity)
{
	const struct lb_vm_walk *walk = &job->walk;
	const struct lb_added_frame *added = walk->added, *end = added + walk->added_count;

	user->count = 0;
	user->has_jit_frames = false;
	for (size_t i = 0; i <= walk->stack.count; i++) {
		bool is_shown = i < walk->stack.count;

		for (; added < end && added->index == i; added++) {
			if (user->count == capacity)
				return false;
			user->frames[user->count++] = (struct lb_raw_frame){
				.kind = LB_INTERPRETED_FRAME,
				.id = lb_code_frame(job->of->catalog, added->code,
						    job->of->process->reader->language, added->line,
						    frame_flags(added))};
			is_shown &= !(added->flags & LB_VM_REPLACES);
		}
		if (!is_shown)
			continue;
		if (user->count == capacity)
			return false;
		user->has_jit_frames |= job->frames[i].is_anonymous;
		user->frames[user->count++] = (struct lb_raw_frame){
			job->frames[i].address,
			job->frames[i].is_anonymous ? LB_JIT_FRAME : LB_NATIVE_FRAME};
	}
	return true;
}

enum lb_stack_end lb_unwind_with_vm(struct lb_vm_sample *of, const struct lb_user_state *state,
				    struct lb_code_finder *finder, struct lb_raw_stack *user,
				    size_t capacity)
{
	struct lb_vm_process *process = of->process;
	struct lb_stillness *stillness = of->sample->stillness;
	struct job job; /* too large to be cleared for each sample */
	const struct lb_vm_stack *stack = &job.walk.stack;

	job.of = of;
	job.guide.offer = offer_frame;
	job.mapping = NULL;
	job.walk.instance = &process->instance;
	job.walk.find_own_tid = find_own_tid;
	walk(&job, state, finder, capacity, stillness);
	if (stillness && !stillness->holds(stillness))
		walk(&job, state, finder, capacity, false);
	if (process->instance.cache.was_full)
		lb_note(of->vms->notes, "some %s frames have no names: their cache is full",
			process->reader->name);
	process->instance.cache.was_full = false;
	of->activity = (struct lb_vm_activity){
		stack->activity,
		stack->own_holder ? lb_vm_host_tid(process, stack->own_holder) : stack->holder,
		stack->lock};
	return interleave(&job, user, capacity) ? stack->end : LB_END_TOO_DEEP;
}

void lb_put_activity(struct lb_catalog *catalog, struct lb_tasks *tasks,
		     const struct lb_sample *sample, const struct lb_vm_activity *activity,
		     struct lb_event *event)
{
	char lock[sizeof("0x") + 2 * sizeof(activity->lock)];

	/* A runnable thread waits for a CPU, whatever it was doing or waiting for before. */
	if (activity->kind >= LB_ACTIVITY_COUNT || !lb_stream_has(event->stream, LB_COL_ACTIVITY) ||
	    event->at[LB_COL_STATE] == LB_WAIT_RUNNABLE)
		return;
	event->at[LB_COL_ACTIVITY] = activity->kind;
	if (!lb_stream_has(event->stream, LB_COL_TARGET) ||
	    (activity->kind != LB_ACTIVITY_GIL && activity->kind != LB_ACTIVITY_MONITOR))
		return;
	snprintf(lock, sizeof(lock), "%#" PRIx64, activity->lock);
	event->at[LB_COL_TARGET_KIND] = LB_TARGET_LOCK;
	event->at[LB_COL_TARGET] = lb_add_string(catalog, activity->kind == LB_ACTIVITY_GIL ? "GIL"
							  : activity->lock		    ? lock
											    : NULL);

	struct lb_thread *holder = lb_tasks_find(tasks, sample->pid, activity->holder);

	if (holder && holder->tid != sample->tid)
		event->at[LB_COL_HOLDER] = lb_task_row(tasks, catalog, holder, 0, sample->time);
	/* A monitor's holder wakes the next one as it lets go. */
	else if (activity->kind == LB_ACTIVITY_MONITOR &&
		 event->at[LB_COL_CAUSE] == LB_CAUSE_TASK &&
		 lb_get_task(catalog, event->at[LB_COL_OTHER_TASK])->pid == sample->pid)
		event->at[LB_COL_HOLDER] = event->at[LB_COL_OTHER_TASK];
}
