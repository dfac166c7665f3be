#include "sources/waits/polled_stacks.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "sources/waits/registers.h"
#include "sources/waits/stack_reader.h"

#define MAX_MEMORY (2 * LB_MIB)

/* Where /proc/TID/syscall says that a thread is. All zeroes where it does not. */
struct position {
	uint64_t sp, pc;
	uint64_t arguments; /* a hash of the system call's */
	bool running;
};

struct round {
	struct lb_glimpses *glimpses;
	const struct lb_glimpse_request *requests;
	struct position *positions;
};

void lb_glimpses_init(struct lb_glimpses *glimpses, struct lb_capture *capture)
{
	glimpses->capture = capture;
	lb_catalog_init(&glimpses->catalog);
	glimpses->in = (struct lb_translator){capture->catalog, &glimpses->catalog};
	glimpses->out = (struct lb_translator){&glimpses->catalog, capture->catalog};
}

void lb_glimpses_release(struct lb_glimpses *glimpses)
{
	lb_translator_release(&glimpses->in);
	lb_translator_release(&glimpses->out);
	lb_catalog_release(&glimpses->catalog);
}

/* For a thread that we may not trace. One that has gone counts as running: it is not waiting. */
static bool is_running_by_stat(pid_t tid)
{
	char line[1024];
	const char *after_comm;

	if (!lb_read_line(AT_FDCWD, lb_proc_path(tid, "stat").text, line, sizeof(line)))
		return true;
	after_comm = strrchr(line, ')');
	return !after_comm || !after_comm[1] || strchr("RZXI", after_comm[2]);
}

/* The line is "running", or ends with the stack pointer and the program counter. */
static struct position read_position(pid_t tid)
{
	struct position position = {0};
	char line[256], *word;

	if (!lb_read_line(AT_FDCWD, lb_proc_path(tid, "syscall").text, line, sizeof(line)))
		return (struct position){.running = is_running_by_stat(tid)};
	if (!(word = strrchr(line, ' ')))
		return (struct position){.running = true};
	position.pc = strtoull(word, NULL, 16);
	*word = '\0';
	word = strrchr(line, ' ');
	position.sp = word ? strtoull(word, NULL, 16) : 0;
	position.arguments = lb_hash_bytes(line, strlen(line));
	/* Zombies and the kernel's threads have no user state. */
	position.running = !position.pc && is_running_by_stat(tid);
	return position;
}

static struct lb_error *keep(void *context, size_t index, const void *stack, size_t size)
{
	struct round *round = context;
	struct lb_glimpses *glimpses = round->glimpses;
	const struct lb_glimpse_request *request = &round->requests[index];
	struct position before = round->positions[index];
	struct position after = before.pc ? read_position(request->tid) : before;
	struct lb_waits_registers registers = lb_waits_registers_from_proc(before.sp, before.pc);
	struct lb_sample sample = {.misc = PERF_RECORD_MISC_USER,
				   .pid = request->pid,
				   .tid = request->tid,
				   .time = glimpses->capture->harvested};
	struct lb_event event = {.at[LB_COL_STACK_END] = LB_END_NO_USER_STACK};

	if (before.pc && after.pc == before.pc && after.arguments == before.arguments) {
		lb_waits_set_user_state(&sample, &registers, stack, size);
		lb_resolve_sample(glimpses->capture->resolver, &sample, &event);
	}
	*request->result = (struct lb_glimpse){
		.time = lb_now(),
		.generation = glimpses->catalog.generation,
		.stack = lb_translate(&glimpses->in, LB_TABLE_STACK, event.at[LB_COL_STACK]),
		.stack_end = event.at[LB_COL_STACK_END],
		.running = after.running,
	};
	return NULL;
}

struct lb_error *lb_glimpses_take(struct lb_glimpses *glimpses,
				  const struct lb_glimpse_request *requests, size_t count)
{
	LB_AUTOFREE struct position *positions = calloc(count + 1, sizeof(*positions));
	LB_AUTOFREE struct lb_peek_target *targets = calloc(count + 1, sizeof(*targets));
	struct round round = {glimpses, requests, positions};

	if (!positions || !targets)
		return lb_error_no_memory();
	for (size_t i = 0; i < count; i++) {
		positions[i] = read_position(requests[i].tid);
		targets[i] =
			(struct lb_peek_target){requests[i].pid, requests[i].tid, positions[i].sp};
	}
	return lb_peek_stacks(targets, count, glimpses->capture->settings->stack_size, keep,
			      &round);
}

bool lb_glimpses_has(const struct lb_glimpses *glimpses, const struct lb_glimpse *glimpse)
{
	return glimpse->generation == glimpses->catalog.generation;
}

void lb_glimpses_trim(struct lb_glimpses *glimpses)
{
	if (lb_catalog_memory(&glimpses->catalog) > MAX_MEMORY)
		lb_catalog_clear(&glimpses->catalog);
}

void lb_glimpses_show(struct lb_glimpses *glimpses, const struct lb_glimpse *glimpse,
		      struct lb_event *event)
{
	bool has = lb_glimpses_has(glimpses, glimpse);

	event->at[LB_COL_STACK] =
		has ? lb_translate(&glimpses->out, LB_TABLE_STACK, glimpse->stack) : 0;
	event->at[LB_COL_STACK_END] = has ? glimpse->stack_end : LB_END_NO_USER_STACK;
}
