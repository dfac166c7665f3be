#include "resolve/stacks/deferred_samples.h"

#include "model/translator.h"
#include "resolve/queue.h"

#define CAPACITY (32 * LB_MIB)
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
};

struct waiter {
	struct lb_event event;
	struct lb_sample sample;
	uint64_t deadline;
	uint64_t process_serial;
	struct lb_mappings *code;
	struct lb_sink *sink;
	uint8_t bytes[]; /* the sample's chain, registers and stack */
};

static void free_batch(struct lb_deferred_batch *batch)
{
	lb_queue_release(&batch->queue);
	lb_translator_release(&batch->in);
	lb_translator_release(&batch->out);
	lb_catalog_release(&batch->catalog);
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
	sample.raw = NULL;
	sample.raw_size = 0;
	return sample;
}

static lb_queue_handler retry;

/* `waiter` has all but its bytes. */
static bool keep(struct lb_deferred_samples *deferred, const struct waiter *waiter)
{
	const struct lb_sample *sample = &waiter->sample;
	size_t size = sizeof(*waiter) + sample->chain_length * WORD + registers_size(sample) +
		      sample->stack_size;

	deferred->oldest = LB_MIN(lb_deferred_samples_oldest(deferred), sample->time);
	if (!deferred->batch && !(deferred->batch = new_batch(deferred)))
		return false;

	struct lb_deferred_batch *batch = deferred->batch;
	struct waiter *kept = lb_queue_reserve(&batch->queue, size);

	if (!kept)
		return false;
	*kept = *waiter;
	lb_translate_event(&batch->in, &kept->event);
	if (lb_note_error(deferred->pipeline->notes, lb_catalog_check(&batch->catalog)))
		return false;

	uint8_t *end = append(kept->bytes, sample->chain, sample->chain_length * WORD);

	end = append(end, sample->registers, registers_size(sample));
	append(end, sample->stack, sample->stack_size);
	lb_mappings_share(kept->code);
	lb_queue_commit(&batch->queue, sample->time, size, retry, batch);
	return true;
}

static bool keep_or_note(struct lb_deferred_samples *deferred, const struct waiter *waiter,
			 const char *awaited)
{
	if (lb_now() < waiter->deadline && keep(deferred, waiter))
		return true;
	lb_note_unread(&deferred->pipeline->unnamed, awaited);
	lb_pipeline_report_unnamed(deferred->pipeline, waiter->event.at[LB_COL_TASK]);
	return false;
}

bool lb_defer_sample(struct lb_deferred_samples *deferred, const struct lb_sample *sample,
		     const struct lb_process *process, const char *awaited,
		     const struct lb_event *event, struct lb_sink *sink)
{
	struct waiter waiter = {*event,		 *sample,	lb_now() + LB_LONGEST_WAIT,
				process->serial, process->code, sink};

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

/* Gives the file that it still awaits, or NULL. */
static const char *build_again(struct lb_deferred_samples *deferred, struct waiter *waiter)
{
	const struct lb_sample *sample = &waiter->sample;
	const struct lb_thread *now = lb_tasks_find(deferred->tasks, sample->pid, sample->tid);
	bool lives = now && !now->exit_time && now->process->serial == waiter->process_serial;
	struct lb_process process = {
		.pid = sample->pid, .serial = waiter->process_serial, .code = waiter->code};
	struct lb_thread thread = {
		.tid = sample->tid, .process = &process, .exit_time = lives ? 0 : sample->time};
	struct lb_built_stack built = lb_pipeline_build(deferred->pipeline, &thread, sample, 0);
	uint64_t *at = waiter->event.at;

	at[LB_COL_STACK] =
		with_user_frames(deferred->pipeline->catalog, at[LB_COL_STACK], built.stack);
	at[LB_COL_STACK_END] = built.end;
	lb_pipeline_report_unnamed(deferred->pipeline, at[LB_COL_TASK]);
	return built.awaited;
}

static struct lb_error *retry(void *context, const void *item, size_t size)
{
	struct lb_deferred_batch *batch = context;
	struct lb_deferred_samples *deferred = batch->deferred;
	struct waiter waiter = *(const struct waiter *)item;
	bool done = false;

	if (!deferred->is_closed) {
		waiter.sample = sample_of(item);
		lb_translate_event(&batch->out, &waiter.event);

		const char *awaited = build_again(deferred, &waiter);

		done = !awaited || !keep_or_note(deferred, &waiter, awaited);
	}
	lb_mappings_drop(&waiter.code);
	return done ? lb_sink_put(waiter.sink, &waiter.event) : NULL;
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
	deferred->is_closed = true;
	if (deferred->batch)
		lb_error_free(retry_all(deferred));
}
