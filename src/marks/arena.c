#include "marks/arena.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 8U
#endif

/* Short threads take turns in this many slots, so that their marks last until they are read. */
#define SLOTS_BEFORE_REUSE 16
/* How many owners a new thread checks for signs of life before it takes a fresh slot. */
#define PROBES 16

static int create_memory_file(const char *name)
{
	/* Some hosts insist on MFD_NOEXEC_SEAL, and kernels before 6.3 refuse it. */
	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_NOEXEC_SEAL);

	if (fd < 0 && errno == EINVAL)
		fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	return fd;
}

/* A daemon that has closed its standard output must not print into the arena. */
static int above_standard_streams(int fd)
{
	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	close(fd);
	return moved;
}

static uint64_t limit_of(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

/* Growing a file past its limit raises SIGXFSZ, and limited address space is the application's. */
static uint32_t affordable_slots(void)
{
	uint64_t file = limit_of(RLIMIT_FSIZE), address_space = limit_of(RLIMIT_AS) / 16;
	uint64_t room = lb_sub_or_zero(LB_MIN(file, address_space), lb_slot_offset(0));

	return LB_MIN(room / sizeof(struct lb_slot_data), LB_ARENA_MAX_SLOTS);
}

/* Slots stay inaccessible until they are claimed, so that mlockall() does not fill them. */
static struct lb_arena_control *map_arena(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_DONTDUMP);
	madvise(memory, size, MADV_NOHUGEPAGE);
	if (mprotect(memory, sizeof(struct lb_arena_control), PROT_READ | PROT_WRITE) == 0)
		return memory;
	munmap(memory, size);
	return NULL;
}

static bool set_up(struct lb_arena *arena)
{
	LB_AUTOCLOSE int fd = above_standard_streams(create_memory_file(LB_ARENA_NAME));
	uint32_t slot_count = affordable_slots();
	struct stat status;

	if (fd < 0 || !slot_count || ftruncate(fd, lb_slot_offset(slot_count)) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0 ||
	    fstat(fd, &status) < 0)
		return false;
	arena->control = map_arena(fd, lb_slot_offset(slot_count));
	if (!arena->control)
		return false;
	arena->pid = getpid();
	arena->control->header = (struct lb_arena_header){
		.magic = LB_ARENA_MAGIC,
		.version = LB_ARENA_VERSION,
		.slot_count = slot_count,
		.pid = arena->pid,
	};
	arena->slot_count = slot_count;
	arena->device = status.st_dev;
	arena->inode = status.st_ino;
	arena->fd = lb_steal_fd(&fd);
	return true;
}

struct lb_arena *lb_arena_create(void)
{
	static uint32_t last_epoch;
	struct lb_arena *arena = mmap(NULL, sizeof(*arena), PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (arena == MAP_FAILED)
		return NULL;
	if (!set_up(arena)) {
		munmap(arena, sizeof(*arena));
		return NULL;
	}
	arena->epoch = __atomic_add_fetch(&last_epoch, 1, __ATOMIC_RELAXED);
	return arena;
}

static bool still_has_descriptor(const struct lb_arena *arena)
{
	struct stat status;

	return fstat(arena->fd, &status) == 0 && status.st_dev == arena->device &&
	       status.st_ino == arena->inode;
}

void lb_arena_destroy(struct lb_arena *arena, bool in_use)
{
	size_t size = lb_slot_offset(arena->slot_count);

	if (still_has_descriptor(arena))
		close(arena->fd);
	if (in_use) {
		(void)mmap(arena->control, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
		return;
	}
	munmap(arena->control, size);
	munmap(arena, sizeof(*arena));
}

/*
 * Asking the kernel needs no destructor at thread exit, which a signal handler could not register,
 * and which could run before the thread's last mark.
 */
static bool has_ended(uint32_t tid, uint32_t own_tid)
{
	return tid == own_tid || (syscall(SYS_tgkill, getpid(), tid, 0) < 0 && errno == ESRCH);
}

static uint32_t inherit_slot(struct lb_arena *arena, uint64_t owner, uint32_t probes)
{
	uint32_t used = __atomic_load_n(&arena->slots_used, __ATOMIC_RELAXED);

	for (uint32_t i = 0; i < LB_MIN(probes, used); i++) {
		uint32_t slot = __atomic_fetch_add(&arena->next_probe, 1, __ATOMIC_RELAXED) % used;
		uint64_t *word = &arena->control->slots[slot].owner;
		uint64_t previous = __atomic_load_n(word, __ATOMIC_ACQUIRE);

		if (previous && has_ended((uint32_t)previous, (uint32_t)owner) &&
		    __atomic_compare_exchange_n(word, &previous, owner, false, __ATOMIC_ACQ_REL,
						__ATOMIC_RELAXED))
			return slot;
	}
	return LB_NO_SLOT;
}

/* Adds one to a counter that is below `limit`, and gives its old value. */
static uint32_t take_below(uint32_t *counter, uint32_t limit)
{
	uint32_t value = __atomic_load_n(counter, __ATOMIC_RELAXED);

	while (value < limit)
		if (__atomic_compare_exchange_n(counter, &value, value + 1, true, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED))
			return value;
	return LB_NO_SLOT;
}

static uint32_t take_fresh_slot(struct lb_arena *arena, uint64_t owner, uint32_t limit)
{
	uint32_t slot = take_below(&arena->slots_used, LB_MIN(limit, arena->slot_count));

	if (slot == LB_NO_SLOT)
		return LB_NO_SLOT;
	/* Whatever order threads get here in, the count must cover this slot. */
	while (take_below(&arena->control->header.slots_used, slot + 1) != LB_NO_SLOT)
		;
	if (mprotect(lb_arena_slot(arena, slot), sizeof(struct lb_slot_data),
		     PROT_READ | PROT_WRITE) < 0)
		return LB_NO_SLOT;
	__atomic_store_n(&arena->control->slots[slot].owner, owner, __ATOMIC_RELEASE);
	return slot;
}

uint32_t lb_arena_claim_slot(struct lb_arena *arena, uint32_t serial)
{
	uint64_t owner = (uint64_t)serial << 32 | (uint32_t)syscall(SYS_gettid);
	uint32_t slot = take_fresh_slot(arena, owner, SLOTS_BEFORE_REUSE);

	if (slot == LB_NO_SLOT)
		slot = inherit_slot(arena, owner, PROBES);
	if (slot == LB_NO_SLOT)
		slot = take_fresh_slot(arena, owner, LB_ARENA_MAX_SLOTS);
	if (slot == LB_NO_SLOT)
		slot = inherit_slot(arena, owner, LB_ARENA_MAX_SLOTS);
	return slot;
}

/* snprintf() is not safe in a signal handler. */
static char *put_number(char *to, uint64_t number, char after)
{
	size_t digits = 1;

	for (uint64_t rest = number; rest >= 10; rest /= 10)
		digits++;
	for (size_t i = digits; i-- > 0; number /= 10)
		to[i] = '0' + number % 10;
	to[digits] = after;
	return to + digits + 1;
}

/*
 * The kernel reports each new mapping to a recorder with the file's name and the thread's id as the
 * recorder knows it. That holds across PID namespaces, outlasts the thread and cannot be forged.
 */
void lb_arena_greet(const struct lb_arena *arena, uint32_t serial)
{
	char name[80] = LB_ARENA_GREETING;
	char *end = name + strlen(LB_ARENA_GREETING);

	end = put_number(end, arena->fd, ':');
	end = put_number(end, arena->inode, ':');
	put_number(end, serial, '\0');

	LB_AUTOCLOSE int fd = create_memory_file(name);
	void *page = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);

	if (page != MAP_FAILED)
		munmap(page, 1);
}

/* A recorder sleeps through new mappings, which are many, but wakes when a thread is named. */
void lb_arena_wake_recorder(void)
{
	char name[16];

	if (prctl(PR_GET_NAME, name) == 0)
		prctl(PR_SET_NAME, name);
	/* It may have been woken on this CPU, and this process may be about to end. */
	sched_yield();
}

/* A recorder holds a read lock on the file, which lets it answer without writing to it. */
static bool is_being_read(const struct lb_arena *arena)
{
	struct flock lock = {.l_type = F_WRLCK, .l_len = 1};

	return fcntl(arena->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool lb_arena_await_recorder(const struct lb_arena *arena, unsigned milliseconds)
{
	const struct timespec pause = lb_timespec(100 * LB_MICROSECOND);
	uint64_t deadline = lb_now() + milliseconds * LB_MILLISECOND;

	if (!still_has_descriptor(arena))
		return true;
	while (!is_being_read(arena)) {
		if (lb_now() >= deadline)
			return false;
		nanosleep(&pause, NULL);
	}
	return true;
}
