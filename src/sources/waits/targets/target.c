#include "sources/waits/targets/target.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/text.h"
#include "capture/far_end.h"
#include "sources/waits/targets/calls.h"

/* In place of the outer part of a path, where that is not known. */
#define ELISION "..."

static const enum lb_target_kind kinds[] = {
	[LB_FORM_FILE] = LB_TARGET_FILE,     [LB_FORM_FIFO] = LB_TARGET_PIPE,
	[LB_FORM_LOOKUP] = LB_TARGET_FILE,   [LB_FORM_PIPE] = LB_TARGET_PIPE,
	[LB_FORM_SOCKET] = LB_TARGET_SOCKET, [LB_FORM_FUTEX] = LB_TARGET_LOCK,
	[LB_FORM_CHILD] = LB_TARGET_CHILD,   [LB_FORM_TIMER] = LB_TARGET_TIMER,
	[LB_FORM_POLL] = LB_TARGET_POLL,
};

/* `out` has room for the elision, the text and a NUL. */
static void join_names(const struct lb_waits_target *target, size_t size, char *out)
{
	out = stpcpy(out, !size		       ? (target->is_partial ? "" : "/")
			  : target->is_partial ? ELISION
					       : "");
	while (size) {
		const char *before = memrchr(target->text, '\0', size - 1);
		size_t start = before ? before + 1 - target->text : 0;

		*out++ = '/';
		out = mempcpy(out, target->text + start, size - 1 - start);
		size = start;
	}
	*out = '\0';
}

static lb_id name_of(struct lb_catalog *catalog, const struct lb_waits_target *target)
{
	char name[sizeof(ELISION "/") + sizeof(target->text)] = "";
	int size = LB_MIN(target->text_size, sizeof(target->text));
	const char *text = target->text;

	if (target->form == LB_FORM_FILE || target->form == LB_FORM_FIFO)
		join_names(target, size, name);
	else if (target->form == LB_FORM_PIPE)
		snprintf(name, sizeof(name), "pipe:[%" PRIu64 "]", target->number);
	else if (target->form == LB_FORM_FUTEX)
		snprintf(name, sizeof(name), "%#" PRIx64, target->number);
	else if (size && target->form == LB_FORM_SOCKET && !text[0]) /* an abstract address */
		snprintf(name, sizeof(name), "@%.*s", size - 1, text + 1);
	else if (size)
		snprintf(name, sizeof(name), "%s%.*s",
			 target->form == LB_FORM_LOOKUP && text[0] != '/' ? ELISION "/" : "", size,
			 text);
	return lb_add_string(catalog, name);
}

/* The coarse clock steps once a jiffy. */
static uint64_t jiffy(void)
{
	struct timespec step = {0};

	clock_getres(CLOCK_MONOTONIC_COARSE, &step);
	return step.tv_nsec;
}

static void put_socket(struct lb_resolver *resolver, const struct lb_waits_target *target,
		       struct lb_event *sleep)
{
	uint64_t *at = sleep->at;

	lb_far_end_put(resolver, &target->far, sleep);
	at[LB_COL_CONNECTION] = target->far.role;
	at[LB_COL_SINCE_REQUEST] = target->number * jiffy();
	/* A socket can be handed on, so whoever uses it is surer than whoever made it. */
	if (target->waker_is_far && at[LB_COL_CAUSE] == LB_CAUSE_TASK)
		at[LB_COL_PEER] = lb_get_task(lb_resolver_catalog(resolver), at[LB_COL_OTHER_TASK])
					  ->container;
}

void lb_waits_put_target(struct lb_resolver *resolver, const struct lb_waits_target *target,
			 struct lb_event *sleep)
{
	if (target->form == LB_FORM_UNKNOWN || target->form >= LB_COUNT(kinds))
		return;
	sleep->at[LB_COL_TARGET_KIND] = kinds[target->form];
	if (target->form == LB_FORM_SOCKET)
		put_socket(resolver, target, sleep);
	if (!sleep->at[LB_COL_TARGET])
		sleep->at[LB_COL_TARGET] = name_of(lb_resolver_catalog(resolver), target);
}

/* Only where no other thread can have closed the descriptor, and reused it. */
static void read_descriptor(pid_t pid, unsigned descriptor, struct lb_waits_target *target)
{
	char name[32], link[64] = "";
	struct stat threads;

	snprintf(name, sizeof(name), "fd/%u", descriptor);
	if (stat(lb_proc_path(pid, "task").text, &threads) || threads.st_nlink != 3 ||
	    readlink(lb_proc_path(pid, name).text, link, sizeof(link) - 1) < 0)
		return;
	if (lb_starts_with(link, "pipe:[")) {
		target->form = LB_FORM_PIPE;
		target->number = strtoull(link + strlen("pipe:["), NULL, 10);
	} else if (lb_starts_with(link, "socket:[")) {
		target->form = LB_FORM_SOCKET;
	}
}

struct lb_waits_target lb_waits_target_from_proc(pid_t pid, uint64_t call, uint64_t first)
{
	struct lb_waits_target target = {0};

	switch (call < LB_WAITS_CALL_NUMBERS ? lb_waits_calls[call] : LB_CALL_NONE) {
	case LB_CALL_DESCRIPTOR:
		read_descriptor(pid, first, &target);
		return target;
	case LB_CALL_EPOLL:
	case LB_CALL_POLL:
		return (struct lb_waits_target){.form = LB_FORM_POLL};
	case LB_CALL_FUTEX:
		return (struct lb_waits_target){.form = LB_FORM_FUTEX, .number = first};
	case LB_CALL_SLEEP:
		return (struct lb_waits_target){.form = LB_FORM_TIMER};
	case LB_CALL_WAIT4:
	case LB_CALL_WAITID:
		return (struct lb_waits_target){.form = LB_FORM_CHILD};
	default:
		return target;
	}
}
