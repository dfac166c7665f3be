#include "sources/waits/bpf/waker_stacks.h"

#include "base/clock.h"
#include "base/file_deadline.h"

/* Neither event has this column, so it carries their key through the resolver. */
#define KEY LB_COL_VALUE
/* In place of a catalog's generation and a stack's id. */
#define DUE UINT64_MAX
#define LIFE (2 * LB_LONGEST_WAIT)
#define MAX_HELD 2048
#define MAX_HELD_ROWS (2 * LB_MIB)

static uint64_t key_of(pid_t tid, uint64_t time)
{
	return lb_hash_pair(tid, time) | 1;
}

static uint64_t entry_of(const struct lb_waker_stacks *stacks, uint64_t key)
{
	return lb_map_get(&stacks->stacks[0], key) ?: lb_map_get(&stacks->stacks[1], key);
}

/* A frame of the kernel's, so that no reader takes it for one of the program's functions. */
static lb_id not_kept(struct lb_catalog *catalog)
{
	struct lb_module kernel = {lb_add_string(catalog, "[kernel]"), .kind = LB_MODULE_KERNEL};
	struct lb_frame frame = {.module = lb_add_module(catalog, kernel),
				 .function = lb_add_string(catalog, "(stack not kept)")};

	return lb_add_stack(catalog, (struct lb_stack){.frame = lb_add_frame(catalog, frame)});
}

/* False while the stack is due. One from before the catalog was cleared is gone. */
static bool fill_in(const struct lb_waker_stacks *stacks, struct lb_event *wait)
{
	struct lb_catalog *catalog = lb_resolver_catalog(stacks->resolver);
	uint64_t entry = entry_of(stacks, wait->at[KEY]);

	if (entry == DUE)
		return false;
	wait->at[LB_COL_OTHER_STACK] = entry && entry >> 32 == (uint32_t)catalog->generation
					       ? (lb_id)entry
					       : not_kept(catalog);
	wait->at[KEY] = 0;
	return true;
}

/* False if there is no room, or with `error` if no memory. */
static bool hold(struct lb_waker_stacks *stacks, struct lb_event wait, struct lb_error **error)
{
	if (stacks->held.count >= MAX_HELD || lb_catalog_memory(&stacks->catalog) > MAX_HELD_ROWS)
		return false;
	lb_translate_event(&stacks->in, &wait);
	*error = lb_catalog_check(&stacks->catalog)
			 ?: (lb_vector_push(&stacks->held, wait) ? NULL : lb_error_no_memory());
	return !*error;
}

static void release_held(struct lb_waker_stacks *stacks)
{
	lb_vector_release(&stacks->held);
	lb_translator_release(&stacks->in);
	lb_translator_release(&stacks->out);
	lb_catalog_release(&stacks->catalog);
	lb_catalog_init(&stacks->catalog);
}

static struct lb_error *accept_wait(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_waker_stacks *stacks = LB_CONTAINER_OF(sink, struct lb_waker_stacks, waits);
	struct lb_error *error = NULL;

	if (!event->at[KEY])
		return lb_sink_put(stacks->next, event);

	struct lb_event wait = *event;

	if (!fill_in(stacks, &wait)) {
		if (hold(stacks, wait, &error))
			return NULL;
		wait.at[LB_COL_OTHER_STACK] = not_kept(lb_resolver_catalog(stacks->resolver));
		wait.at[KEY] = 0;
	}
	lb_error_keep_first(&error, lb_sink_put(stacks->next, &wait));
	return error;
}

static struct lb_error *accept_waker(struct lb_sink *sink, const struct lb_event *waker)
{
	struct lb_waker_stacks *stacks = LB_CONTAINER_OF(sink, struct lb_waker_stacks, wakers);
	uint64_t key = waker->at[KEY], stack = waker->at[LB_COL_STACK];
	uint64_t generation = lb_resolver_catalog(stacks->resolver)->generation;
	struct lb_error *error = NULL;
	size_t kept = 0;

	lb_map_remove(&stacks->stacks[0], key);
	lb_map_remove(&stacks->stacks[1], key);
	if (stack && !lb_map_put(&stacks->stacks[0], key, generation << 32 | stack))
		error = lb_error_no_memory();
	lb_vector_for_each(wait, &stacks->held) {
		if (wait->at[KEY] != key) {
			stacks->held.items[kept++] = *wait;
			continue;
		}
		lb_translate_event(&stacks->out, wait);
		wait->at[LB_COL_OTHER_STACK] = stack;
		wait->at[KEY] = 0;
		lb_error_keep_first(&error, lb_sink_put(stacks->next, wait));
	}
	if (stacks->held.count && !kept)
		release_held(stacks);
	stacks->held.count = kept;
	return error;
}

void lb_waker_stacks_init(struct lb_waker_stacks *stacks, struct lb_resolver *resolver,
			  struct lb_sink *next)
{
	stacks->waits.accept = accept_wait;
	stacks->wakers.accept = accept_waker;
	stacks->next = next;
	stacks->resolver = resolver;
	lb_catalog_init(&stacks->catalog);
	stacks->in = (struct lb_translator){lb_resolver_catalog(resolver), &stacks->catalog};
	stacks->out = (struct lb_translator){&stacks->catalog, lb_resolver_catalog(resolver)};
}

void lb_waker_stacks_release(struct lb_waker_stacks *stacks)
{
	release_held(stacks);
	lb_map_release(&stacks->stacks[0]);
	lb_map_release(&stacks->stacks[1]);
}

struct lb_error *lb_waker_stacks_add(struct lb_waker_stacks *stacks, const struct lb_sample *sample,
				     uint64_t time)
{
	/* Of a stream with a stack and no more. It goes no further than `wakers`. */
	struct lb_event waker = {LB_STREAM_CPU, .at[KEY] = key_of(sample->tid, time)};

	if (!lb_map_put(&stacks->stacks[0], waker.at[KEY], DUE))
		return lb_error_no_memory();
	return lb_resolve_crash(stacks->resolver, sample, &waker, &stacks->wakers);
}

void lb_waker_stacks_ask(const struct lb_waker_stacks *stacks, pid_t tid, uint64_t time,
			 struct lb_event *wait)
{
	wait->at[KEY] = key_of(tid, time);
	/* At once if it can be, so that the stack is kept with a wait that is put aside. */
	fill_in(stacks, wait);
}

void lb_waker_stacks_age(struct lb_waker_stacks *stacks, uint64_t now)
{
	if (now < stacks->aged_at + LIFE)
		return;
	lb_map_release(&stacks->stacks[1]);
	stacks->stacks[1] = stacks->stacks[0];
	stacks->stacks[0] = (struct lb_map){0};
	stacks->aged_at = now;
}
