#include "resolve/stacks/deferred_samples.h"

#include "model/translator.h"

#define CAPACITY (32 * LB_MIB)
#define RUN_CAPACITY (2 * LB_MIB)
#define SOONEST_LOOK LB_MILLISECOND
#define LATEST_LOOK (100 * LB_MILLISECOND)
/* A retry builds every stack again, so the more there are, the rarer it is. */
#define REST_PER_COST 4
#define WORD sizeof(uint64_t)

struct lb_deferred_batch {
	struct lb_deferred_samples *deferred;
	struct lb_queue queue;	   /* which keeps stack bytes out of swap */
	struct lb_catalog catalog; /* the pipeline's may be cleared while they wait */
	struct lb_translator in, out;
	struct lb_shares room;
};

struct waiter {
	struct lb_event event;
	struct lb_sample sample;
	uint64_t deadline;
	uint64_t process_serial;
	lb_tenant_id tenant;
	const char *awaited; /* as of its last build */
	struct lb_mappings *code;
	struct lb_sink *sink;
	struct lb_fork_origin origin;
	uint8_t bytes[]; /* the sample's chain, registers, stack and language */
};

static void free_batch(struct lb_deferred_batch *batch)
{
	lb_queue_release(&batch->queue);
	lb_translator_release(&batch->in);
	lb_translator_release(&batch->out);
	lb_catalog_release(&batch->catalog);
	lb_shares_release(&batch->room);
	free(batch);
}

static struct lb_deferred_batch *new_batch(struct lb_deferred_samples *deferred)
{
	struct lb_deferred_batch *batch = calloc(1, sizeof(*batch));

	if (!batch ||
	    lb_note_error(deferred->pipeline->notes, lb_queue_init(&batch->queue, CAPACITY))) {
		free(batch);
		return NULL;
	}
	batch->deferred = deferred;
	batch->room.bound = CAPACITY;
	lb_catalog_init(&batch->catalog);
	batch->in = (struct lb_translator){deferred->pipeline->catalog, &batch->catalog};
	batch->out = (struct lb_translator){&batch->catalog, deferred->pipeline->catalog};
	return batch;
}

static size_t registers_size(const struct lb_sample *sample)
{
	return __builtin_popcountll(sample->register_mask) * WORD;
}

static uint8_t *append(uint8_t *end, const void *bytes, size_t size)
{
	return size ? mempcpy(end, bytes, size) : end;
}

static struct lb_sample sample_of(const struct waiter *waiter)
{
	struct lb_sample sample = waiter->sample;
	const uint8_t *registers = waiter->bytes + sample.chain_length * WORD;

	sample.chain = waiter->bytes;
	sample.registers = registers;
	sample.stack = registers + registers_size(&sample);
	sample.language = registers + registers_size(&sample) + sample.stack_size;
	sample.stillness = NULL;
	sample.raw = NULL;
	sample.raw_size = 0;
	return sample;
}

static lb_queue_handler retry;

static size_t size_of(const struct waiter *waiter)
{
	const struct lb_sample *sample = &waiter->sample;

	return sizeof(*waiter) + sample->chain_length * WORD + registers_size(sample) +
	       sample->stack_size + sample->language_size;
}

/* `waiter` has all but its bytes. The copy is still to be committed. */
static struct waiter *copy_into(struct lb_queue *queue, const struct waiter *waiter)
{
	const struct lb_sample *sample = &waiter->sample;
	struct waiter *kept = lb_queue_reserve(queue, size_of(waiter));

	if (!kept)
		return NULL;
	*kept = *waiter;

	uint8_t *end = append(kept->bytes, sample->chain, sample->chain_length * WORD);

	end = append(end, sample->registers, registers_size(sample));
	end = append(end, sample->stack, sample->stack_size);
	append(end, sample->language, sample->language_size);
	return kept;
}

static bool keep(struct lb_deferred_samples *deferred, const struct waiter *waiter)
{
	deferred->oldest = LB_MIN(lb_deferred_samples_oldest(deferred), waiter->sample.time);
	if (!deferred->batch && !(deferred->batch = new_batch(deferred)))
		return false;

	struct lb_deferred_batch *batch = deferred->batch;
	struct waiter *kept = lb_shares_admit(&batch->room, waiter->tenant, size_of(waiter))
				      ? copy_into(&batch->queue, waiter)
				      : NULL;

	if (!kept)
		return false;
	lb_translate_event(&batch->in, &kept->event);
	if (lb_note_error(deferred->pipeline->notes, lb_catalog_check(&batch->catalog)))
		return false;
	lb_mappings_share(kept->code);
	lb_queue_commit(&batch->queue, kept->sample.time, size_of(kept), retry, batch);
	return true;
}

static bool keep_or_note(struct lb_deferred_samples *deferred, const struct waiter *waiter,
			 const char *awaited)
{
	if (lb_now() >= waiter->deadline)
		lb_note_unread(&deferred->pipeline->unnamed, awaited);
	else if (keep(deferred, waiter))
		return true;
	else
		lb_note(&deferred->pipeline->unnamed,
			"some frames have no names: %s was not read in time, and no more of this "
			"container's samples can wait",
			awaited);
	lb_pipeline_report_unnamed(deferred->pipeline, waiter->event.at[LB_COL_TASK]);
	return false;
}

static struct waiter waiter_for(const struct lb_sample *sample, const struct lb_process *process,
				const struct lb_event *event, struct lb_sink *sink)
{
	return (struct waiter){*event,
			       *sample,
			       lb_now() + LB_LONGEST_WAIT,
			       process->serial,
			       process->tenant,
			       .code = process->code,
			       .sink = sink,
			       .origin = process->origin};
}

bool lb_defer_sample(struct lb_deferred_samples *deferred, const struct lb_sample *sample,
		     const struct lb_process *process, const char *awaited,
		     const struct lb_event *event, struct lb_sink *sink)
{
	struct waiter waiter = waiter_for(sample, process, event, sink);

	if (!deferred->batch)
		deferred->changed_at = lb_now();
	return keep_or_note(deferred, &waiter, awaited);
}

static bool is_in_kernel(const struct lb_catalog *catalog, lb_id stack)
{
	const struct lb_frame *frame = lb_get_frame(catalog, lb_get_stack(catalog, stack)->frame);

	return lb_get_module(catalog, frame->module)->kind == LB_MODULE_KERNEL;
}

/* The kernel's frames stay as they were first named: a BPF program's place may be reused since. */
static lb_id with_user_frames(struct lb_catalog *catalog, lb_id stack, lb_id user)
{
	lb_id frames[LB_MAX_STACK_DEPTH];
	size_t count = 0;

	while (is_in_kernel(catalog, user))
		user = lb_get_stack(catalog, user)->caller;
	for (; count < LB_COUNT(frames) && is_in_kernel(catalog, stack);
	     stack = lb_get_stack(catalog, stack)->caller)
		frames[count++] = lb_get_stack(catalog, stack)->frame;
	while (count)
		user = lb_add_stack(catalog, (struct lb_stack){user, frames[--count]});
	return user;
}

/* False if it needs a run. `sample` is the waiter's, with its bytes. */
static bool build_again(struct lb_deferred_samples *deferred, struct waiter *waiter,
			const struct lb_sample *sample)
{
	const struct lb_thread *now = lb_tasks_find(deferred->tasks, sample->pid, sample->tid);
	bool lives = now && !now->exit_time && now->process->serial == waiter->process_serial;
	struct lb_process process = {.pid = sample->pid,
				     .serial = waiter->process_serial,
				     .tenant = waiter->tenant,
				     .code = waiter->code,
				     .origin = waiter->origin};
	struct lb_thread thread = {
		.tid = sample->tid, .process = &process, .exit_time = lives ? 0 : sample->time};
	struct lb_built_stack built;

	lb_pipeline_build(deferred->pipeline, &thread, sample, 0, &built);
	uint64_t *at = waiter->event.at;

	at[LB_COL_STACK] =
		with_user_frames(deferred->pipeline->catalog, at[LB_COL_STACK], built.stack);
	at[LB_COL_STACK_END] = built.end;
	if (built.activity.kind)
		lb_put_activity(deferred->pipeline->catalog, deferred->tasks, sample,
				&built.activity, &waiter->event);
	lb_pipeline_report_unnamed(deferred->pipeline, at[LB_COL_TASK]);
	waiter->awaited = built.awaited;
	return !built.needs_run;
}

/* Lets go of its mappings. */
static struct lb_error *settle(struct lb_deferred_samples *deferred, struct waiter *waiter)
{
	bool done = !waiter->awaited || !keep_or_note(deferred, waiter, waiter->awaited);

	lb_mappings_drop(&waiter->code);
	return done ? lb_sink_put(waiter->sink, &waiter->event) : NULL;
}

static struct lb_error *settle_after_run(void *context, const void *item, size_t size)
{
	struct lb_deferred_samples *deferred = context;
	struct waiter waiter = *(const struct waiter *)item;

	waiter.sample = sample_of(item);
	if (waiter.awaited && !deferred->batch)
		deferred->changed_at = lb_now();
	return settle(deferred, &waiter);
}

static void build_all(void *context)
{
	struct lb_deferred_samples *deferred = context;
	const struct lb_queue *queue = &deferred->for_run;

	for (; deferred->built_in_run < queue->entries.count; deferred->built_in_run++) {
		struct waiter *waiter =
			(void *)(queue->space +
				 queue->entries.items[deferred->built_in_run].offset);
		struct lb_sample sample = sample_of(waiter);

		build_again(deferred, waiter, &sample);
	}
}

struct lb_error *lb_deferred_samples_run(struct lb_deferred_samples *deferred)
{
	if (!deferred->for_run.entries.count)
		return NULL;
	deferred->built_in_run = 0;
	lb_vms_run(deferred->pipeline->vms, build_all, deferred);
	return lb_queue_drain(&deferred->for_run, LB_FOREVER);
}

static bool keep_for_run(struct lb_deferred_samples *deferred, const struct waiter *waiter)
{
	struct lb_queue *queue = &deferred->for_run;

	if (!queue->space &&
	    lb_note_error(deferred->pipeline->notes, lb_queue_init(queue, RUN_CAPACITY)))
		return false;
	if (queue->used + size_of(waiter) > queue->capacity)
		lb_note_error(deferred->pipeline->notes, lb_deferred_samples_run(deferred));
	if (!copy_into(queue, waiter))
		return false;
	lb_mappings_share(waiter->code);
	lb_queue_commit(queue, waiter->sample.time, size_of(waiter), settle_after_run, deferred);
	return true;
}

bool lb_keep_for_run(struct lb_deferred_samples *deferred, const struct lb_sample *sample,
		     const struct lb_process *process, const struct lb_event *event,
		     struct lb_sink *sink)
{
	struct waiter waiter = waiter_for(sample, process, event, sink);

	return keep_for_run(deferred, &waiter);
}

static struct lb_error *retry(void *context, const void *item, size_t size)
{
	struct lb_deferred_batch *batch = context;
	struct lb_deferred_samples *deferred = batch->deferred;
	struct waiter waiter = *(const struct waiter *)item;

	if (!deferred->is_closed) {
		waiter.sample = sample_of(item);
		lb_translate_event(&batch->out, &waiter.event);
		if (build_again(deferred, &waiter, &waiter.sample))
			return settle(deferred, &waiter);
		if (!keep_for_run(deferred, &waiter)) {
			waiter.awaited = "a process's memory";
			return settle(deferred, &waiter);
		}
	}
	lb_mappings_drop(&waiter.code);
	return NULL;
}

/* Those that go on waiting move to a new queue, so the space of the others is given back. */
static struct lb_error *retry_all(struct lb_deferred_samples *deferred)
{
	struct lb_deferred_batch *batch = LB_STEAL(deferred->batch);
	struct lb_error *error = lb_queue_drain(&batch->queue, LB_FOREVER);

	free_batch(batch);
	return error;
}

struct lb_error *lb_deferred_samples_retry(struct lb_deferred_samples *deferred, uint64_t arrivals)
{
	uint64_t now = lb_now();
	bool news = arrivals != deferred->arrivals;

	if (news)
		deferred->changed_at = now;
	if (!deferred->batch ||
	    now < deferred->retried_at +
			    LB_MAX(REST_PER_COST * deferred->retry_cost, news ? 0 : LATEST_LOOK))
		return NULL;

	uint64_t cpu_before = lb_read_clock(CLOCK_THREAD_CPUTIME_ID);
	struct lb_error *error = retry_all(deferred);

	deferred->arrivals = arrivals;
	deferred->retried_at = lb_now();
	deferred->retry_cost = lb_read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
	return error;
}

uint64_t lb_deferred_samples_next_look(const struct lb_deferred_samples *deferred)
{
	uint64_t now = lb_now();

	return deferred->batch
		       ? now + LB_MIN(SOONEST_LOOK + (now - deferred->changed_at) / 2, LATEST_LOOK)
		       : LB_FOREVER;
}

void lb_deferred_samples_release(struct lb_deferred_samples *deferred)
{
	lb_queue_release(&deferred->for_run);
	deferred->is_closed = true;
	if (deferred->batch)
		lb_error_free(retry_all(deferred));
}
