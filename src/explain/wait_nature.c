#include "explain/wait_nature.h"

#include "base/text.h"

/* Frames further out say what the program is for, not what it awaits. */
#define NEAREST_OWN_FRAMES 6

struct clue {
	const char *word;
	enum lb_wait_nature nature;
	bool in_own_frames; /* and not in the system's */
};

/* The first that fits wins. Programs with locks of their own wait for them in epoll or a futex. */
static const struct clue clues[] = {
	{"do_signal_stop", LB_NATURE_STOPPED},
	{"do_freezer_trap", LB_NATURE_STOPPED},
	{"refrigerator", LB_NATURE_STOPPED},
	{"acquire_lock", LB_NATURE_LOCK, true},
	{"LockAcquire", LB_NATURE_LOCK, true},
	{"WaitOnLock", LB_NATURE_LOCK, true},
	{"ProcSleep", LB_NATURE_LOCK, true},
	{"flock", LB_NATURE_LOCK},
	{"nanosleep", LB_NATURE_SLEEP},
	{"_sleep", LB_NATURE_SLEEP, true},
	{"epoll", LB_NATURE_WORK},
	{"ep_poll", LB_NATURE_WORK},
	{"accept", LB_NATURE_WORK},
	{"cond_wait", LB_NATURE_WORK},
	{"cond_timedwait", LB_NATURE_WORK},
	{"cond_clockwait", LB_NATURE_WORK},
	{"sigwait", LB_NATURE_WORK},
	{"sigtimedwait", LB_NATURE_WORK},
	{"sigsuspend", LB_NATURE_WORK},
	{"pause", LB_NATURE_WORK},
	{"tty_read", LB_NATURE_WORK},
	{"runtime.notesleep", LB_NATURE_WORK},
	{"runtime.notetsleep", LB_NATURE_WORK},
};

static bool fits(const struct lb_evidence *evidence, lb_id stack, const struct clue *clue)
{
	const struct lb_catalog *catalog = evidence->catalog;
	unsigned own_frames = 0;

	for (; stack && own_frames < NEAREST_OWN_FRAMES;
	     stack = lb_get_stack(catalog, stack)->caller) {
		lb_id frame = lb_get_stack(catalog, stack)->frame;
		const struct lb_frame *row = lb_get_frame(catalog, frame);
		bool own = lb_role_is_application(lb_role_for_blame(evidence, frame)) ||
			   row->flags & LB_FRAME_RUNTIME;

		if (own == clue->in_own_frames &&
		    strstr(lb_get_string(catalog, row->function), clue->word))
			return true;
		own_frames += own;
	}
	return false;
}

/* Python builds its conditions, and so its queues, events and timers, on a lock. */
static bool is_on_python_condition(const struct lb_catalog *catalog, lb_id stack)
{
	for (; stack; stack = lb_get_stack(catalog, stack)->caller) {
		const struct lb_frame *frame =
			lb_get_frame(catalog, lb_get_stack(catalog, stack)->frame);
		const struct lb_module *module = lb_get_module(catalog, frame->module);

		if (module->kind == LB_MODULE_SOURCE)
			return lb_ends_with(lb_get_string(catalog, module->path),
					    "/threading.py") &&
			       lb_ends_with(lb_get_string(catalog, frame->function), "wait");
	}
	return false;
}

enum lb_wait_nature lb_wait_nature(const struct lb_evidence *evidence,
				   const struct lb_interval *wait)
{
	if (wait->state == LB_WAIT_IO)
		return LB_NATURE_DISK;
	if (wait->activity == LB_ACTIVITY_GC || wait->activity == LB_ACTIVITY_SAFEPOINT)
		return LB_NATURE_STOPPED;
	if (!wait->activity && is_on_python_condition(evidence->catalog, wait->stack))
		return LB_NATURE_WORK;
	if (wait->activity ||
	    lb_wait_site(evidence->catalog, wait->stack).object == LB_WAIT_FOR_LOCK)
		return LB_NATURE_LOCK;
	for (size_t i = 0; i < LB_COUNT(clues); i++)
		if (fits(evidence, wait->stack, &clues[i]))
			return clues[i].nature;
	return LB_NATURE_ANSWER;
}
