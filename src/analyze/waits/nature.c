#include "analyze/waits/nature.h"

#include "base/text.h"
#include "model/language.h"

/* Frames further out say what the program is for, not what it awaits. */
#define NEAREST_FRAMES 14
#define NEAREST_OWN_FRAMES 6

struct clue {
	const char *word;
	enum lb_wait_nature nature;
	bool anywhere; /* and not only in the kernel and the C library */
	bool in_event_loop, sends;
};

/* The first that fits wins. Runtimes and databases build locks and sleeps on all the rest. */
static const struct clue clues[] = {
	{"do_signal_stop", LB_NATURE_STOPPED},
	{"do_freezer_trap", LB_NATURE_STOPPED},
	{"refrigerator", LB_NATURE_STOPPED},
	{"ptrace_stop", LB_NATURE_STOPPED},
	{"LockAcquire", LB_NATURE_LOCK, true},
	{"WaitOnLock", LB_NATURE_LOCK, true},
	{"ProcSleep", LB_NATURE_LOCK, true},
	{"Lock.lock", LB_NATURE_LOCK, true},
	{"Lock.tryLock", LB_NATURE_LOCK, true},
	{"flock", LB_NATURE_LOCK},
	{"fsync", LB_NATURE_DISK},
	{"fdatasync", LB_NATURE_DISK},
	{"balance_dirty_pages", LB_NATURE_DISK},
	{"runtime.notesleep", LB_NATURE_WORK, true},
	{"runtime.notetsleep", LB_NATURE_WORK, true},
	{"runtime.sysmon", LB_NATURE_WORK, true},
	{"runtime.futexsleep", LB_NATURE_WORK, true},
	{"runtime.netpoll", LB_NATURE_POLL, true, true},
	{"nanosleep", LB_NATURE_SLEEP},
	{"time_sleep", LB_NATURE_SLEEP, true},
	{"pg_sleep", LB_NATURE_SLEEP, true},
	{"rb_f_sleep", LB_NATURE_SLEEP, true},
	{"Kernel#sleep", LB_NATURE_SLEEP, true},
	{"Thread.sleep", LB_NATURE_SLEEP, true},
	{"Semaphore.acquire", LB_NATURE_SEMAPHORE, true},
	{"accept", LB_NATURE_WORK},
	{"sigwait", LB_NATURE_WORK},
	{"sigtimedwait", LB_NATURE_WORK},
	{"sigsuspend", LB_NATURE_WORK},
	{"pause", LB_NATURE_WORK},
	{"tty_read", LB_NATURE_WORK},
	{"inotify_read", LB_NATURE_WORK},
	{"io_cqring_wait", LB_NATURE_WORK},
	{"epoll", LB_NATURE_POLL, .in_event_loop = true},
	{"ep_poll", LB_NATURE_POLL, .in_event_loop = true},
	{"cond_wait", LB_NATURE_CONDITION},
	{"cond_timedwait", LB_NATURE_CONDITION},
	{"cond_clockwait", LB_NATURE_CONDITION},
	{"acquire_lock", LB_NATURE_SEMAPHORE, true},
	{"sem_wait", LB_NATURE_SEMAPHORE},
	{"write", LB_NATURE_INPUT, .sends = true},
	{"send", LB_NATURE_INPUT, .sends = true},
	{"", LB_NATURE_INPUT, true},
};

static size_t first_clue(struct lb_clue_cache *cache, const struct lb_catalog *catalog,
			 lb_id function, bool in_system)
{
	uint64_t key = (uint64_t)function << 1 | in_system;
	size_t known = lb_map_get(&cache->of_function, key), index = 0;

	if (known)
		return known - 1;
	while (!((in_system || clues[index].anywhere) &&
		 strstr(lb_get_string(catalog, function), clues[index].word)))
		index++;
	/* Without memory it is only slower. */
	lb_map_put(&cache->of_function, key, index + 1);
	return index;
}

/* Python builds its conditions, and so its queues, events and timers, on a lock. */
static bool is_python_condition(const struct lb_catalog *catalog, const struct lb_frame *frame)
{
	return lb_ends_with(lb_get_string(catalog, lb_get_module(catalog, frame->module)->path),
			    "/threading.py") &&
	       lb_ends_with(lb_get_string(catalog, frame->function), "wait");
}

struct lb_wait_clues lb_wait_clues(struct lb_clue_cache *cache, const struct lb_catalog *catalog,
				   lb_id stack)
{
	size_t best = LB_COUNT(clues) - 1, depth = 0, own = 0, inside = 0;
	bool has_source = false, has_own_source = false, on_condition = false;

	for (; stack; stack = lb_get_stack(catalog, stack)->caller) {
		lb_id id = lb_get_stack(catalog, stack)->frame;
		const struct lb_frame *frame = lb_get_frame(catalog, id);
		enum lb_frame_role role = lb_cached_role(&cache->roles, catalog, id);

		if (depth < NEAREST_FRAMES && own < NEAREST_OWN_FRAMES) {
			size_t clue = first_clue(cache, catalog, frame->function,
						 role >= LB_ROLE_C_LIBRARY);

			best = LB_MIN(best, clue);
		}
		depth += role != LB_ROLE_KERNEL;
		own += lb_role_is_application(role);
		if (!lb_frame_has_source(catalog, frame))
			continue;
		on_condition |= !has_source && is_python_condition(catalog, frame);
		inside = has_source ? inside : depth - 1;
		has_source = true;
		has_own_source |= role == LB_ROLE_APPLICATION;
	}
	depth -= inside;
	if (on_condition && clues[best].nature > LB_NATURE_LOCK)
		return (struct lb_wait_clues){depth, LB_NATURE_CONDITION, false, false,
					      true,  !has_own_source};
	return (struct lb_wait_clues){depth,
				      clues[best].nature,
				      clues[best].in_event_loop,
				      clues[best].sends,
				      has_source,
				      has_source && !has_own_source};
}

void lb_clue_cache_release(struct lb_clue_cache *cache)
{
	lb_vector_release(&cache->roles);
	lb_map_release(&cache->of_function);
}

static enum lb_wait_nature nature_of_target(uint64_t kind)
{
	switch (kind) {
	case LB_TARGET_LOCK:
		return LB_NATURE_SEMAPHORE;
	case LB_TARGET_TIMER:
		return LB_NATURE_SLEEP;
	case LB_TARGET_CHILD:
		return LB_NATURE_CHILD;
	case LB_TARGET_POLL:
		return LB_NATURE_POLL;
	default:
		return LB_NATURE_INPUT;
	}
}

enum lb_wait_nature lb_wait_nature(struct lb_wait_clues found, const struct lb_event *wait)
{
	uint64_t activity = wait->at[LB_COL_ACTIVITY], connection = wait->at[LB_COL_CONNECTION];

	if (wait->at[LB_COL_STATE] == LB_WAIT_RUNNABLE)
		return LB_NATURE_CPU;
	if (wait->at[LB_COL_TARGET_KIND] == LB_TARGET_MEMORY)
		return LB_NATURE_MEMORY;
	if (found.nature == LB_NATURE_STOPPED || found.nature == LB_NATURE_WORK)
		return found.nature;
	if (wait->at[LB_COL_STATE] == LB_WAIT_IO)
		return LB_NATURE_DISK;
	if (activity == LB_ACTIVITY_GC || activity == LB_ACTIVITY_SAFEPOINT)
		return LB_NATURE_PAUSED;
	if (activity)
		return LB_NATURE_LOCK;
	if (found.nature <= LB_NATURE_LOCK)
		return found.nature;
	if (connection == LB_CONNECTION_OPENED)
		return found.in_event_loop ? LB_NATURE_POLL : LB_NATURE_REPLY;
	if (connection)
		return LB_NATURE_WORK;
	return found.nature == LB_NATURE_INPUT ? nature_of_target(wait->at[LB_COL_TARGET_KIND])
					       : found.nature;
}
