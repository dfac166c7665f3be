#include "languages/live_memory.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/abandonable.h"
#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/io/file.h"
#include "host/proc.h"

#define LARGEST_READ (32 * LB_KIB)

static struct lb_live_memory *live_of(struct lb_memory *memory)
{
	return LB_CONTAINER_OF(memory, struct lb_live_memory, memory);
}

static bool fetch(struct lb_live_memory *live, uint64_t address, void *bytes, size_t size)
{
	/* A read that has been abandoned still writes to its buffer, so that is this thread's. */
	uint8_t own[LARGEST_READ];
	int fd = live->fd;

	if (fd < 0 || live->is_off)
		return false;
	if (!live->time_left)
		lb_abandon_work();

	uint64_t start = lb_now();

	lb_blocking_begin();

	ssize_t got = pread(fd, own, size, address);

	lb_blocking_end(-1);
	live->time_left = lb_sub_or_zero(live->time_left, lb_now() - start);
	if (got == 0) /* the address space is gone */
		lb_close(&live->fd);
	if (got != (ssize_t)size)
		return false;
	memcpy(bytes, own, size);
	return true;
}

static const uint8_t *block_at(struct lb_live_memory *live, uint64_t address)
{
	struct lb_memory_blocks *blocks = live->blocks;
	size_t slot = lb_hash_u64(address ^ live->epoch) % LB_COUNT(blocks->tags);
	struct lb_memory_block *tag = &blocks->tags[slot];

	if (tag->epoch != live->epoch || tag->address != address) {
		if (!fetch(live, address, blocks->bytes[slot], LB_MEMORY_BLOCK))
			return NULL;
		*tag = (struct lb_memory_block){live->epoch, address};
	}
	return blocks->bytes[slot];
}

static bool read_live(struct lb_memory *memory, uint64_t address, void *bytes, size_t size)
{
	struct lb_live_memory *live = live_of(memory);
	bool is_large = size > LB_MEMORY_BLOCK;

	for (size_t done = 0, step; done < size; done += step) {
		size_t skip = (address + done) % LB_MEMORY_BLOCK;
		uint8_t *to = (uint8_t *)bytes + done;
		const uint8_t *block;

		step = LB_MIN(size - done, is_large ? LARGEST_READ : LB_MEMORY_BLOCK - skip);
		if (is_large) {
			if (!fetch(live, address + done, to, step))
				return false;
		} else if ((block = block_at(live, address + done - skip))) {
			memcpy(to, block + skip, step);
		} else {
			return false;
		}
	}
	return true;
}

static void refresh(struct lb_memory *memory)
{
	live_of(memory)->epoch = ++live_of(memory)->blocks->epochs;
}

void lb_live_memory_init(struct lb_live_memory *live, struct lb_memory_blocks *blocks)
{
	*live = (struct lb_live_memory){{read_live, refresh}, blocks, .fd = -1};
	refresh(&live->memory);
}

/* Through one directory, which cannot come to mean another task between the two steps. */
static int open_if_older(pid_t pid, pid_t tid, uint64_t time)
{
	char entry[32];
	uint64_t started;

	snprintf(entry, sizeof(entry), "task/%d", tid);

	LB_AUTOCLOSE int thread = lb_open(lb_proc_path(pid, entry).text, O_PATH);

	if (thread < 0 || !lb_proc_start_time(thread, &started))
		return -1;
	errno = ESRCH;
	return started <= time ? lb_open_at(thread, "mem", O_RDONLY) : -1;
}

int lb_live_memory_open(struct lb_live_memory *live, pid_t pid, pid_t tid, uint64_t time)
{
	/* Both steps wait for a lock that the process holds throughout an exec. */
	lb_blocking_begin();

	int fd = open_if_older(pid, tid, time), error = errno ?: ESRCH;

	lb_blocking_end(fd);
	live->fd = fd;
	return fd < 0 ? error : 0;
}

void lb_live_memory_close(struct lb_live_memory *live)
{
	lb_close(&live->fd);
}
