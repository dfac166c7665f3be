/*
 * How a language runtime takes part in a stack.
 *
 * The native unwinder finds machine frames, but cannot say which method a JIT's frame is, nor see
 * an interpreter's frames at all. So each language gets the unwound stack and merges its own frames
 * into it: it claims those that it can name, and may insert others or go on where the unwinder
 * stopped. Names are asked for afterwards, frame by frame, since the caller may know them already.
 *
 * All of it runs on the recorder's one thread. A language that needs a file reads it on another,
 * and says what it awaits; the same sample is then merged again later, perhaps after its process
 * has gone.
 */
#pragma once

#include <sys/types.h>

#include "base/collections/map.h"

enum lb_frame_kind {
	LB_KERNEL_FRAME,
	LB_NATIVE_FRAME,      /* in a binary, or in no known mapping */
	LB_JIT_FRAME,	      /* in code that no file backs */
	LB_INTERPRETED_FRAME, /* one that a language has inserted */
};

/* A frame on its way to a name. */
struct lb_raw_frame {
	uint64_t address; /* for a caller, inside the call instruction */
	enum lb_frame_kind kind;
	uint32_t id; /* in the catalog, where the pipeline knows it beforehand; else 0 */
	struct lb_language *language; /* the one that has claimed it, or NULL */
};

/* A stretch of a process's code. */
struct lb_mapped_code {
	uint64_t start;
	uint64_t end;
	uint64_t time; /* when it was mapped */
	const char *path;
	uint64_t file_key;
	bool is_being_read;
};

/* Whose copy a process is, having made no exec since. All zeroes is nobody's. */
struct lb_fork_origin {
	pid_t pid;
	uint64_t process;
	uint64_t time;
};

/* The user part of one sample. */
struct lb_raw_stack {
	pid_t pid;
	pid_t tid;
	uint64_t process; /* differs after an exec, and for a later process with that id */
	uint64_t time;
	bool has_exited;

	struct lb_raw_frame *frames; /* the innermost first */
	size_t count;
	bool has_jit_frames;
	bool was_walked; /* by a reader of its runtime, so it needs no perf map */

	bool (*find_code)(const struct lb_raw_stack *stack, uint64_t address,
			  struct lb_mapped_code *code);
	struct lb_fork_origin origin;
};

/* Whether the address is in a mapping that the process has from its parent. */
static inline bool lb_is_inherited(const struct lb_raw_stack *stack, uint64_t address)
{
	struct lb_mapped_code code;

	return stack->origin.pid && stack->find_code(stack, address, &code) &&
	       code.time <= stack->origin.time;
}

/* A file that is still being read. All zeroes is none. */
struct lb_awaited_file {
	const char *name; /* for a warning */
	uint64_t since;
};

/* An implementation embeds this. */
struct lb_language {
	struct lb_awaited_file (*merge)(struct lb_language *language, struct lb_raw_stack *stack);
	/* Of a frame that it has claimed. NULL where there is none; good until the next call. */
	const char *(*name)(struct lb_language *language, const struct lb_raw_stack *stack,
			    const struct lb_raw_frame *frame);
	void (*free)(struct lb_language *language);

	/* These three are called only while recording. */

	/* As soon as a process maps anonymous code, while its files can still be reached. */
	void (*see_anonymous_code)(struct lb_language *language, pid_t pid, pid_t tid);
	/* Before each batch of samples. `processes` has the ids of those that are still known. */
	void (*advance)(struct lb_language *language, const struct lb_map *processes,
			bool samples_wait);
	/*
	 * Closes what it holds of a process that has ended. False where it must be asked again: a
	 * sample from before `exit_time` still waits, or a file is being read.
	 */
	bool (*let_go)(struct lb_language *language, pid_t pid, uint64_t exit_time,
		       uint64_t oldest_waiting);

	struct lb_language *next; /* in the resolver's list; it merges after this one */
};

/* Takes the JIT frames that no earlier language has. */
static inline void lb_claim_jit_frames(struct lb_raw_stack *stack, struct lb_language *language)
{
	for (size_t i = 0; stack->has_jit_frames && i < stack->count; i++)
		if (stack->frames[i].kind == LB_JIT_FRAME && !stack->frames[i].language)
			stack->frames[i].language = language;
}
