#include "sources/processes/command_lines.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "capture/processes/bpf/abi.h"

#define PROCESSES_A_ROUND 1024
#define PATIENCE (5 * LB_SECOND)
#define MAX_STUCK_JOBS 8

struct reading {
	pid_t pid;
	uint64_t serial;
	uint64_t time;
	char comm[LB_COMM_SIZE];
	struct lb_program_name name;
	struct lb_buffer arguments;
};

struct lb_command_round {
	bool keeps_arguments;
	LB_VECTOR(struct reading) readings;
	_Atomic size_t done; /* those before it belong to the loop again */
};

/* As queued. The arguments follow. */
struct result {
	pid_t pid;
	uint64_t serial;
	struct lb_program_name name;
};

void lb_join_arguments(struct lb_buffer *text, struct lb_command_line line)
{
	bool is_cut = line.size == LB_HOOK_ARGUMENTS_MAX;

	/* A title is padded with them. */
	while (line.size && !line.words[line.size - 1])
		line.size--;
	lb_buffer_clear(text);
	lb_buffer_put(text, line.words, line.size);
	for (size_t i = 0; i < text->size; i++)
		text->bytes[i] = text->bytes[i] ?: ' ';
	if (is_cut)
		lb_buffer_printf(text, "...");
}

static void read_all(void *state)
{
	struct lb_command_round *round = state;
	char words[LB_HOOK_ARGUMENTS_MAX];

	lb_vector_for_each(reading, &round->readings) {
		LB_AUTOCLOSE int fd = lb_open(lb_proc_path(reading->pid, "cmdline").text, O_RDONLY);
		ssize_t size = fd < 0 ? 0 : read(fd, words, sizeof(words));
		struct lb_command_line line = {words, LB_MAX(size, 0)};

		reading->time = lb_now();
		if (line.size)
			reading->name = lb_name_running_program(reading->comm, line);
		if (round->keeps_arguments)
			lb_join_arguments(&reading->arguments, line);
		round->done++;
	}
}

static void free_round(void *state)
{
	struct lb_command_round *round = state;

	lb_vector_for_each(reading, &round->readings)
		lb_buffer_release(&reading->arguments);
	lb_vector_release(&round->readings);
	free(round);
}

static bool list_wanted(struct lb_command_round *round, const struct lb_tasks *tasks)
{
	lb_map_for_each(entry, &tasks->processes) {
		const struct lb_process *process = entry->pointer;
		const struct lb_thread *main = lb_tasks_find(tasks, process->pid, process->pid);
		struct reading reading = {process->pid, process->serial};

		/* A forked worker is still its parent's program, but may have a title of its own.
		 */
		if (process->command.is_read ||
		    (process->command.name && !round->keeps_arguments) || !process->complete ||
		    process->pid <= 0 || !main || main->exit_time)
			continue;
		memcpy(reading.comm, process->name, sizeof(reading.comm));
		if (!lb_vector_push(&round->readings, reading))
			return false;
		if (round->readings.count == PROCESSES_A_ROUND)
			break;
	}
	return true;
}

struct lb_error *lb_command_lines_request(struct lb_command_lines *lines, uint64_t now)
{
	if (lines->job || lines->stuck_jobs == MAX_STUCK_JOBS)
		return NULL;

	struct lb_command_round *round = calloc(1, sizeof(*round));

	if (!round)
		return lb_error_no_memory();
	round->keeps_arguments = lines->capture->settings->keeps_arguments;

	bool is_listed = list_wanted(round, lines->capture->tasks);

	if (!is_listed || !round->readings.count) {
		free_round(round);
		return is_listed ? NULL : lb_error_no_memory();
	}
	LB_TRY(lb_background_job_new(read_all, free_round, round, &lines->job));
	lines->round = round;
	lines->began = now;

	struct lb_error *error = lb_background_job_start(lines->job);

	if (error)
		lb_command_lines_release(lines);
	return error;
}

static struct lb_error *apply(void *context, const void *item, size_t size)
{
	const struct lb_capture *capture = context;
	const struct result *result = item;
	const char *arguments = (const char *)(result + 1);
	struct lb_process *process = lb_map_get_pointer(&capture->tasks->processes, result->pid);

	if (!process || process->serial != result->serial || process->command.is_read)
		return NULL;
	process->command.is_read = true;
	if (*result->name.text)
		lb_command_set(&process->command, process->command.name ?: result->name.text,
			       arguments);
	return NULL;
}

/* One that finds the queue full is read again. */
static void queue_result(struct lb_capture *capture, uint64_t time, struct result result,
			 const char *arguments)
{
	size_t size = sizeof(result) + strlen(arguments) + 1;
	struct result *item = lb_queue_reserve(capture->queue, size);

	if (!item)
		return;
	*item = result;
	memcpy(item + 1, arguments, size - sizeof(result));
	lb_queue_commit(capture->queue, time, size, apply, capture);
}

void lb_command_lines_collect(struct lb_command_lines *lines, uint64_t now)
{
	if (!lines->job ||
	    (!lb_background_job_collect(lines->job, 0) && now < lines->began + PATIENCE))
		return;

	struct reading *reading = lines->round->readings.items;
	size_t done = lines->round->done;

	for (size_t i = 0; i < done; i++, reading++)
		queue_result(lines->capture, reading->time,
			     (struct result){reading->pid, reading->serial, reading->name},
			     lb_buffer_text(&reading->arguments));
	if (done < lines->round->readings.count) {
		queue_result(lines->capture, now, (struct result){reading->pid, reading->serial},
			     "");
		lines->stuck_jobs++;
	}
	lb_command_lines_release(lines);
}

void lb_command_lines_release(struct lb_command_lines *lines)
{
	lb_background_job_free(LB_STEAL(lines->job));
}
