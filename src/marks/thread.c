#include "marks/thread.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

#define LONGEST_WAIT_MS 10000

static struct lb_arena *no_arena;
/* Survives a fork, so that the child can let go of its parent's memory. */
static struct lb_arena *newest_arena;
static unsigned wait_ms;

__thread struct lb_thread lb_self __attribute__((tls_model("initial-exec")));
struct lb_arena **lb_current_arena = &no_arena;

static struct lb_arena **place_for_arena(void)
{
	struct lb_arena **place = __atomic_load_n(&lb_current_arena, __ATOMIC_ACQUIRE);

	if (place != &no_arena)
		return place;
	struct lb_arena **page = mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return NULL;
	/* Some sandboxes lack this. There, after_fork() still covers fork() itself. */
	madvise(page, sizeof(*page), MADV_WIPEONFORK);
	if (__atomic_compare_exchange_n(&lb_current_arena, &place, page, false, __ATOMIC_ACQ_REL,
					__ATOMIC_ACQUIRE))
		return page;
	munmap(page, sizeof(*page));
	return place;
}

static void replace_newest_arena(struct lb_arena *arena, bool mark_interrupted)
{
	struct lb_arena *inherited = __atomic_exchange_n(&newest_arena, arena, __ATOMIC_ACQ_REL);

	if (inherited)
		lb_arena_destroy(inherited, mark_interrupted);
}

/* Threads that race each make an arena, and all but one give theirs up: nobody waits. */
static struct lb_arena *process_arena(void)
{
	struct lb_arena **place = place_for_arena();
	struct lb_arena *existing = place ? __atomic_load_n(place, __ATOMIC_ACQUIRE) : NULL;

	if (!place || existing)
		return existing;
	struct lb_arena *made = lb_arena_create();

	if (!made)
		return NULL;
	if (!__atomic_compare_exchange_n(place, &existing, made, false, __ATOMIC_ACQ_REL,
					 __ATOMIC_ACQUIRE)) {
		lb_arena_destroy(made, false);
		return existing;
	}
	replace_newest_arena(made, lb_self.depth > 1);
	return made;
}

static void take_slot(struct lb_arena *arena)
{
	static uint32_t last_serial;

	lb_self.serial = __atomic_add_fetch(&last_serial, 1, __ATOMIC_RELAXED);
	lb_self.slot = lb_arena_claim_slot(arena, lb_self.serial);
	lb_self.control = NULL;
	if (lb_self.slot != LB_NO_SLOT) {
		lb_self.control = &arena->control->slots[lb_self.slot];
		lb_self.data = lb_arena_slot(arena, lb_self.slot);
		lb_arena_greet(arena, lb_self.serial);
	}
	if (!__atomic_exchange_n(&arena->announced, true, __ATOMIC_RELAXED))
		lb_arena_wake_recorder();
	lb_self.epoch = arena->epoch;
}

static struct lb_arena *join_without_signals(void)
{
	sigset_t all, saved;

	sigfillset(&all);
	/* Sandboxes emulate system calls in its handler, and blocking it would be fatal. */
	sigdelset(&all, SIGSYS);
	pthread_sigmask(SIG_BLOCK, &all, &saved);

	struct lb_arena *arena = process_arena();

	if (!arena)
		lb_self.next_attempt = lb_now() + LB_SECOND;
	else if (arena->epoch != lb_self.epoch) /* unless a handler has just been here */
		take_slot(arena);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return arena;
}

/* The memory goes with the process, so a short one must give the recorder time to open it. */
static void await_recorder(const struct lb_arena *arena)
{
	unsigned milliseconds = __atomic_load_n(&wait_ms, __ATOMIC_RELAXED);

	if (milliseconds && !lb_arena_await_recorder(arena, milliseconds))
		__atomic_store_n(&wait_ms, 0, __ATOMIC_RELAXED);
}

struct lb_arena *lb_thread_join(void)
{
	int saved_errno = errno, cancel_state;

	if (lb_self.next_attempt && lb_now() < lb_self.next_attempt)
		return NULL;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

	struct lb_arena *arena = join_without_signals();

	if (arena)
		await_recorder(arena);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return arena;
}

/* Without this, a child that never marks would keep its parent's arena alive and writable. */
static void after_fork(void)
{
	int saved_errno = errno;
	struct lb_arena *current = *lb_current_arena;

	/* Another library's handler may have run first, and made this child's own arena. */
	if (!current || current->pid != getpid()) {
		*lb_current_arena = NULL;
		replace_newest_arena(NULL, lb_self.depth > 0);
	}
	errno = saved_errno;
}

__attribute__((constructor)) static void at_load(void)
{
	int saved_errno = errno;
	const char *text = secure_getenv(LB_ARENA_WAIT_VARIABLE);
	long milliseconds = text ? strtol(text, NULL, 10) : 0;

	wait_ms = milliseconds < 0 ? 0 : LB_MIN(milliseconds, LONGEST_WAIT_MS);
	pthread_atfork(NULL, NULL, after_fork);
	errno = saved_errno;
}
