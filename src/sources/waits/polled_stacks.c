#include "sources/waits/polled_stacks.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "sources/waits/registers.h"
#include "sources/waits/stack_reader.h"
#include "sources/waits/targets/target.h"

#define MAX_MEMORY (2 * LB_MIB)

/* Where /proc/TID/syscall says that a thread is. All zeroes where it does not. */
struct position {
	uint64_t sp, pc;
	uint64_t arguments; /* a hash of the system call's */
	uint64_t call, first_argument;
	bool running;
};

struct round {
	struct lb_polled_stacks *polled_stacks;
	const struct lb_stack_poll *requests;
	struct position *positions;
};

void lb_polled_stacks_init(struct lb_polled_stacks *polled_stacks, struct lb_capture *capture)
{
	polled_stacks->capture = capture;
	lb_catalog_init(&polled_stacks->catalog);
	polled_stacks->in = (struct lb_translator){capture->catalog, &polled_stacks->catalog};
	polled_stacks->out = (struct lb_translator){&polled_stacks->catalog, capture->catalog};
}

void lb_polled_stacks_release(struct lb_polled_stacks *polled_stacks)
{
	lb_translator_release(&polled_stacks->in);
	lb_translator_release(&polled_stacks->out);
	lb_catalog_release(&polled_stacks->catalog);
}

/* For a thread that we may not trace. One that has gone counts as running: it is not waiting. */
static bool is_running_by_stat(pid_t tid)
{
	char state = lb_proc_state(tid);

	return !state || strchr("RZXI", state);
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
	position.call = strtoull(line, &word, 10);
	position.first_argument = strtoull(word, NULL, 16);
	position.arguments = lb_hash_bytes(line, strlen(line));
	/* Zombies and the kernel's threads have no user state. */
	position.running = !position.pc && is_running_by_stat(tid);
	return position;
}

static bool is_same(struct position before, struct position after)
{
	return before.pc && after.pc == before.pc && after.arguments == before.arguments;
}

struct still_thread {
	struct lb_stillness stillness;
	pid_t tid;
	struct position before;
};

static bool has_not_moved(struct lb_stillness *stillness)
{
	const struct still_thread *still =
		LB_CONTAINER_OF(stillness, struct still_thread, stillness);

	return is_same(still->before, read_position(still->tid));
}

static struct lb_error *keep(void *context, size_t index, const void *stack, size_t size)
{
	struct round *round = context;
	struct lb_polled_stacks *polled_stacks = round->polled_stacks;
	const struct lb_stack_poll *request = &round->requests[index];
	struct position before = round->positions[index];
	struct lb_waits_target target =
		before.pc ? lb_waits_target_from_proc(request->pid, before.call,
						      before.first_argument)
			  : (struct lb_waits_target){0};
	struct position after = before.pc ? read_position(request->tid) : before;
	struct lb_waits_registers registers = lb_waits_registers_from_proc(before.sp, before.pc);
	struct still_thread still = {{has_not_moved}, request->tid, before};
	struct lb_sample sample = {.misc = PERF_RECORD_MISC_USER,
				   .pid = request->pid,
				   .tid = request->tid,
				   .time = polled_stacks->capture->harvested,
				   .is_wait = true,
				   .stillness = &still.stillness};
	struct lb_event event = {LB_STREAM_WAIT, .at[LB_COL_STACK_END] = LB_END_NO_USER_STACK};

	if (is_same(before, after)) {
		/* A 32-bit program numbers its calls otherwise. */
		if (registers.abi == PERF_SAMPLE_REGS_ABI_64)
			lb_waits_put_target(polled_stacks->capture->resolver, &target, &event);
		lb_waits_set_user_state(&sample, &registers, stack, size);
		LB_TRY(lb_resolve_sample(polled_stacks->capture->resolver, &sample, &event, NULL));
	}
	*request->result = (struct lb_polled_stack){
		.time = lb_now(),
		.generation = polled_stacks->catalog.generation,
		.stack = lb_translate(&polled_stacks->in, LB_TABLE_STACK, event.at[LB_COL_STACK]),
		.stack_end = event.at[LB_COL_STACK_END],
		.activity = event.at[LB_COL_ACTIVITY],
		.target =
			lb_translate(&polled_stacks->in, LB_TABLE_STRING, event.at[LB_COL_TARGET]),
		.holder = lb_translate(&polled_stacks->in, LB_TABLE_TASK, event.at[LB_COL_HOLDER]),
		.target_kind = event.at[LB_COL_TARGET_KIND],
		.running = after.running,
	};
	return NULL;
}

struct lb_error *lb_polled_stacks_take(struct lb_polled_stacks *polled_stacks,
				       const struct lb_stack_poll *requests, size_t count)
{
	LB_AUTOFREE struct position *positions = calloc(count + 1, sizeof(*positions));
	LB_AUTOFREE struct lb_stack_target *targets = calloc(count + 1, sizeof(*targets));
	struct round round = {polled_stacks, requests, positions};

	if (!positions || !targets)
		return lb_error_no_memory();
	for (size_t i = 0; i < count; i++) {
		positions[i] = read_position(requests[i].tid);
		targets[i] =
			(struct lb_stack_target){requests[i].pid, requests[i].tid, positions[i].sp};
	}
	return lb_read_stacks(targets, count, polled_stacks->capture->settings->stack_size, keep,
			      &round);
}

bool lb_polled_stacks_has(const struct lb_polled_stacks *polled_stacks,
			  const struct lb_polled_stack *polled_stack)
{
	return polled_stack->generation == polled_stacks->catalog.generation;
}

void lb_polled_stacks_trim(struct lb_polled_stacks *polled_stacks)
{
	if (lb_catalog_memory(&polled_stacks->catalog) > MAX_MEMORY)
		lb_catalog_clear(&polled_stacks->catalog);
}

void lb_polled_stacks_show(struct lb_polled_stacks *polled_stacks,
			   const struct lb_polled_stack *polled_stack, struct lb_event *event)
{
	bool has = lb_polled_stacks_has(polled_stacks, polled_stack);

	event->at[LB_COL_STACK] =
		has ? lb_translate(&polled_stacks->out, LB_TABLE_STACK, polled_stack->stack) : 0;
	event->at[LB_COL_STACK_END] = has ? polled_stack->stack_end : LB_END_NO_USER_STACK;
	if (!has || event->at[LB_COL_STATE] == LB_WAIT_RUNNABLE)
		return;
	event->at[LB_COL_ACTIVITY] = polled_stack->activity;
	event->at[LB_COL_TARGET_KIND] = polled_stack->target_kind;
	event->at[LB_COL_TARGET] =
		lb_translate(&polled_stacks->out, LB_TABLE_STRING, polled_stack->target);
	event->at[LB_COL_HOLDER] =
		lb_translate(&polled_stacks->out, LB_TABLE_TASK, polled_stack->holder);
}
