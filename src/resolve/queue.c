#include "resolve/queue.h"

#include <sys/mman.h>

#include "base/collections/radix_sort.h"

#define ALIGNMENT 8
#define KEPT_BYTES (2 * LB_MIB)
/* One small drain is no calm: the last slice of every large harvest may be one. */
#define CALM_DRAINS 3

static size_t aligned(size_t size)
{
	return (LB_MAX(size, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static void keep_out_of_swap(struct lb_queue *queue)
{
	/* Without privilege this is over RLIMIT_MEMLOCK, and we do without. */
	mlock2(queue->space, queue->capacity, MLOCK_ONFAULT);
}

struct lb_error *lb_queue_init(struct lb_queue *queue, size_t capacity)
{
	void *space = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (space == MAP_FAILED)
		return lb_error_no_memory();
	*queue = (struct lb_queue){.space = space, .capacity = capacity};
	madvise(space, capacity, MADV_DONTDUMP);
	madvise(space, capacity, MADV_NOHUGEPAGE);
	keep_out_of_swap(queue);
	return NULL;
}

void lb_queue_release(struct lb_queue *queue)
{
	if (queue->space)
		munmap(queue->space, queue->capacity);
	lb_vector_release(&queue->entries);
	queue->space = NULL;
}

void *lb_queue_reserve(struct lb_queue *queue, size_t size)
{
	if (aligned(size) > queue->capacity - queue->used ||
	    !lb_vector_reserve(&queue->entries, queue->entries.count + 1))
		return NULL;
	return queue->space + queue->used;
}

void lb_queue_commit(struct lb_queue *queue, uint64_t time, size_t size, lb_queue_handler *handler,
		     void *context)
{
	queue->entries.items[queue->entries.count++] =
		(struct lb_queue_entry){time, queue->used, size, handler, context};
	queue->used += aligned(size);
}

bool lb_queue_push(struct lb_queue *queue, uint64_t time, const void *item, size_t size,
		   lb_queue_handler *handler, void *context)
{
	void *room = lb_queue_reserve(queue, size);

	if (!room)
		return false;
	memcpy(room, item, size);
	lb_queue_commit(queue, time, size, handler, context);
	return true;
}

static int by_arrival(const void *left, const void *right)
{
	const struct lb_queue_entry *a = left, *b = right;

	return LB_COMPARE(a->offset, b->offset);
}

static int by_time(const void *left, const void *right)
{
	const struct lb_queue_entry *a = left, *b = right;

	return a->time != b->time ? LB_COMPARE(a->time, b->time) : by_arrival(left, right);
}

/* Entries are in order of arrival, which those from one ring need not change. */
static void sort_by_time(struct lb_queue *queue)
{
	struct lb_queue_entry *entries = queue->entries.items;
	size_t in_order = 1;

	while (in_order < queue->entries.count &&
	       entries[in_order - 1].time <= entries[in_order].time)
		in_order++;
	if (in_order < queue->entries.count &&
	    !lb_radix_sort(entries, queue->entries.count, sizeof(*entries), sizeof(entries->time)))
		lb_vector_sort(&queue->entries, by_time);
}

/* Moves the entries from `first` on, and their items, to the front. */
static void keep_from(struct lb_queue *queue, size_t first)
{
	queue->entries.count -= first;
	memmove(queue->entries.items, queue->entries.items + first,
		queue->entries.count * sizeof(*queue->entries.items));
	lb_vector_sort(&queue->entries, by_arrival);
	queue->used = 0;
	lb_vector_for_each(entry, &queue->entries) {
		memmove(queue->space + queue->used, queue->space + entry->offset, entry->size);
		entry->offset = queue->used;
		queue->used += aligned(entry->size);
	}
}

static void free_pages_from(struct lb_queue *queue, size_t start)
{
	munlock(queue->space, queue->capacity);
	madvise(queue->space + start, queue->capacity - start, MADV_DONTNEED);
	keep_out_of_swap(queue);
	queue->touched = 0;
}

/* Once a storm is over, so that it leaves the recorder no bigger. */
static void give_memory_back(struct lb_queue *queue)
{
	queue->touched = LB_MAX(queue->touched, queue->used);
	queue->calm_drains = queue->used > KEPT_BYTES ? 0 : queue->calm_drains + 1;
	if (queue->calm_drains >= CALM_DRAINS && queue->touched > 2 * KEPT_BYTES)
		free_pages_from(queue, KEPT_BYTES);
}

void lb_queue_shrink(struct lb_queue *queue)
{
	size_t page = getpagesize();

	free_pages_from(queue, (queue->used + page - 1) / page * page);
	if (!queue->entries.count)
		lb_vector_release(&queue->entries);
}

struct lb_error *lb_queue_drain(struct lb_queue *queue, uint64_t horizon)
{
	struct lb_error *first_error = NULL;
	size_t done = 0;

	give_memory_back(queue);
	sort_by_time(queue);
	for (; done < queue->entries.count && queue->entries.items[done].time <= horizon; done++) {
		const struct lb_queue_entry *entry = &queue->entries.items[done];

		queue->position = entry->time;
		queue->next = done + 1;

		struct lb_error *error =
			entry->handler(entry->context, queue->space + entry->offset, entry->size);

		if (first_error)
			lb_error_free(error);
		else
			first_error = error;
	}
	queue->position = horizon;
	if (done)
		keep_from(queue, done);
	return first_error;
}
