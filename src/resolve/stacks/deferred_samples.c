#include "resolve/stacks/deferred_samples.h"

#include "model/translator.h"
#include "resolve/stacks/stacks.h"

#define CAPACITY (32 * LB_MIB)
#define SOONEST_LOOK LB_MILLISECOND
#define LATEST_LOOK (100 * LB_MILLISECOND)
/* A roll call resolves every waiter again, so a crowded room has fewer of them. */
#define REST_PER_CALL 4
#define WORD sizeof(uint64_t)

struct lb_waiters {
	struct lb_resolver *resolver;
	struct lb_queue queue;	   /* which keeps stack bytes out of swap */
	struct lb_catalog catalog; /* the resolver's may be cleared while they wait */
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

static void free_waiters(struct lb_waiters *waiters)
{
	lb_queue_release(&waiters->queue);
	lb_translator_release(&waiters->in);
	lb_translator_release(&waiters->out);
	lb_catalog_release(&waiters->catalog);
	free(waiters);
}

static struct lb_waiters *new_waiters(struct lb_resolver *resolver)
{
	struct lb_waiters *waiters = calloc(1, sizeof(*waiters));

	if (!waiters || lb_note_error(resolver->notes, lb_queue_init(&waiters->queue, CAPACITY))) {
		free(waiters);
		return NULL;
	}
	waiters->resolver = resolver;
	lb_catalog_init(&waiters->catalog);
	waiters->in = (struct lb_translator){resolver->catalog, &waiters->catalog};
	waiters->out = (struct lb_translator){&waiters->catalog, resolver->catalog};
	return waiters;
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

static lb_queue_handler call;

/* `waiter` has all but its bytes. */
static bool seat(struct lb_resolver *resolver, const struct waiter *waiter)
{
	struct lb_deferred_samples *room = &resolver->waiting;
	const struct lb_sample *sample = &waiter->sample;
	size_t size = sizeof(*waiter) + sample->chain_length * WORD + registers_size(sample) +
		      sample->stack_size;

	room->oldest = LB_MIN(lb_deferred_samples_oldest(room), sample->time);
	if (!room->waiters && !(room->waiters = new_waiters(resolver)))
		return false;

	struct lb_waiters *waiters = room->waiters;
	struct waiter *seated = lb_queue_reserve(&waiters->queue, size);

	if (!seated)
		return false;
	*seated = *waiter;
	lb_translate_event(&waiters->in, &seated->event);
	if (lb_note_error(resolver->notes, lb_catalog_check(&waiters->catalog)))
		return false;

	uint8_t *end = append(seated->bytes, sample->chain, sample->chain_length * WORD);

	end = append(end, sample->registers, registers_size(sample));
	append(end, sample->stack, sample->stack_size);
	lb_mappings_share(seated->code);
	lb_queue_commit(&waiters->queue, sample->time, size, call, waiters);
	return true;
}

static bool seat_or_note(struct lb_resolver *resolver, const struct waiter *waiter)
{
	if (lb_now() < waiter->deadline && seat(resolver, waiter))
		return true;
	lb_note_unread(&resolver->unnamed, resolver->files.deadline.missing);
	lb_resolver_report_unnamed(resolver, waiter->event.at[LB_COL_TASK]);
	return false;
}

bool lb_deferred_samples_take(struct lb_resolver *resolver, const struct lb_sample *sample,
			      const struct lb_event *event, struct lb_sink *sink)
{
	struct lb_deferred_samples *room = &resolver->waiting;

	if (!resolver->files.deadline.missing[0] || resolver->files.deadline.meanwhile)
		return false;

	const struct lb_thread *thread = lb_tasks_find(&resolver->tasks, sample->pid, sample->tid);

	if (!thread)
		return false;
	if (!room->waiters)
		room->stirred = lb_now();
	return seat_or_note(resolver,
			    &(struct waiter){*event, *sample, lb_now() + LB_LONGEST_WAIT,
					     thread->process->serial, thread->process->code, sink});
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

static void resolve_again(struct lb_resolver *resolver, struct waiter *waiter)
{
	const struct lb_sample *sample = &waiter->sample;
	const struct lb_thread *now = lb_tasks_find(&resolver->tasks, sample->pid, sample->tid);
	bool lives = now && !now->exit_time && now->process->serial == waiter->process_serial;
	struct lb_process process = {
		.pid = sample->pid, .serial = waiter->process_serial, .code = waiter->code};
	struct lb_thread thread = {
		.tid = sample->tid, .process = &process, .exit_time = lives ? 0 : sample->time};
	struct lb_event again = {0};
	uint64_t *at = waiter->event.at;

	resolver->files.deadline.missing[0] = '\0';
	lb_resolve_stack(resolver, &thread, sample, &again);
	at[LB_COL_STACK] =
		with_user_frames(resolver->catalog, at[LB_COL_STACK], again.at[LB_COL_STACK]);
	at[LB_COL_STACK_END] = again.at[LB_COL_STACK_END];
	lb_resolver_report_unnamed(resolver, at[LB_COL_TASK]);
}

static struct lb_error *call(void *context, const void *item, size_t size)
{
	struct lb_waiters *waiters = context;
	struct lb_resolver *resolver = waiters->resolver;
	struct waiter waiter = *(const struct waiter *)item;
	bool done = false;

	if (!resolver->waiting.is_closed) {
		waiter.sample = sample_of(item);
		lb_translate_event(&waiters->out, &waiter.event);
		resolve_again(resolver, &waiter);
		done = !resolver->files.deadline.missing[0] || !seat_or_note(resolver, &waiter);
	}
	lb_mappings_drop(&waiter.code);
	return done ? lb_sink_put(waiter.sink, &waiter.event) : NULL;
}

/* Those that go on waiting move to a new queue, so the room never holds the space of the gone. */
static struct lb_error *call_the_roll(struct lb_deferred_samples *room)
{
	struct lb_waiters *waiters = LB_STEAL(room->waiters);
	struct lb_error *error = lb_queue_drain(&waiters->queue, LB_FOREVER);

	free_waiters(waiters);
	return error;
}

struct lb_error *lb_deferred_samples_tend(struct lb_resolver *resolver)
{
	struct lb_deferred_samples *room = &resolver->waiting;
	uint64_t now = lb_now(), arrivals = resolver->files.deadline.arrivals;
	bool news = arrivals != room->arrivals;

	if (news)
		room->stirred = now;
	if (!room->waiters ||
	    now < room->called + LB_MAX(REST_PER_CALL * room->call_cost, news ? 0 : LATEST_LOOK))
		return NULL;

	uint64_t cpu_before = lb_read_clock(CLOCK_THREAD_CPUTIME_ID);
	struct lb_error *error = call_the_roll(room);

	room->arrivals = arrivals;
	room->called = lb_now();
	room->call_cost = lb_read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
	return error;
}

uint64_t lb_deferred_samples_next_look(const struct lb_deferred_samples *room)
{
	uint64_t now = lb_now();

	return room->waiters ? now + LB_MIN(SOONEST_LOOK + (now - room->stirred) / 2, LATEST_LOOK)
			     : LB_FOREVER;
}

void lb_deferred_samples_release(struct lb_resolver *resolver)
{
	resolver->waiting.is_closed = true;
	if (resolver->waiting.waiters)
		lb_error_free(call_the_roll(&resolver->waiting));
}
