/* What the detectors share. Each adds suspects, and rank.c decides which caused which. */
#pragma once

#include "base/collections/buffer.h"
#include "explain/blame.h"
#include "explain/finding.h"
#include "explain/statistics/burst.h"

/* What a wait depends on. A wait can be explained by one that comes earlier here. */
enum lb_dependence {
	LB_DEPENDS_ON_NOTHING, /* a sleep, a disk, a stop signal */
	LB_DEPENDS_ON_LOCK,
	LB_DEPENDS_ON_INPUT,
};

struct lb_suspect {
	enum lb_finding_kind kind;
	enum lb_stream stream;
	struct lb_range range;
	lb_id container, function;
	double cost; /* the nanoseconds that it took from somebody, or a stand-in for them */

	lb_id linked;	/* the victim of contention, or the container that ended a wait */
	uint64_t group; /* of the waits */
	enum lb_dependence dependence;
	bool outside;	      /* the culprit was not recorded */
	bool in_kernel;	      /* the faults took much of the CPU time */
	bool only_as_symptom; /* on its own it is idleness */
	bool death;

	struct lb_buffer summary, detail;
};

struct lb_diagnosis {
	struct lb_evidence *evidence;
	struct lb_focus focus;
	struct lb_grid grids[LB_STREAM_COUNT];
	LB_VECTOR(lb_id) containers; /* all of them, the host first */
	LB_VECTOR(struct lb_suspect) suspects;
	struct lb_notes *caveats;
};

typedef struct lb_error *lb_detector(struct lb_diagnosis *diagnosis);

lb_detector lb_detect_contention;
lb_detector lb_detect_cpu;
lb_detector lb_detect_deaths;
lb_detector lb_detect_faults;
lb_detector lb_detect_rdma;
lb_detector lb_detect_spans;
lb_detector lb_detect_throttling;
lb_detector lb_detect_waits;
lb_detector lb_detect_wait_runs; /* after lb_detect_waits */

/* Moves the likeliest suspects into `explanation`, causes first. */
struct lb_error *lb_rank_suspects(struct lb_diagnosis *diagnosis,
				  struct lb_explanation *explanation);
/* Adds what may have hidden the answer. */
void lb_add_caveats(struct lb_diagnosis *diagnosis, const struct lb_explanation *explanation);

/* Only the costliest suspects are kept, so ask before the work of describing one. */
bool lb_diagnosis_has_room(const struct lb_diagnosis *diagnosis, double cost);
/* Takes the suspect's texts. */
struct lb_error *lb_diagnosis_add(struct lb_diagnosis *diagnosis, struct lb_suspect *suspect);
void lb_suspect_release(struct lb_suspect *suspect);
#define LB_SUSPECT LB_CLEANUP(lb_suspect_release) struct lb_suspect

/* Waits like `wait` throughout `range`, as yet without a function or words. */
struct lb_suspect lb_wait_suspect(const struct lb_evidence *evidence,
				  const struct lb_interval *wait, struct lb_range range);

/* For a tally of one container, with the thresholds left to the caller. */
struct lb_burst_query lb_container_query(const struct lb_diagnosis *diagnosis,
					 enum lb_stream stream, lb_id container);

/* Whether most of a burst's excess is of processes starting or ending. `function` may be none. */
bool lb_burst_is_startup_or_exit(const struct lb_diagnosis *diagnosis, enum lb_stream stream,
				 lb_id container, lb_id function, const struct lb_burst *burst);

/* Words for sentences. */

/* Appends the last words of a line of detail, and a NUL to end it: names can hold newlines. */
#define lb_end_line(out, ...) (lb_buffer_printf(out, __VA_ARGS__), lb_buffer_put(out, "", 1))

/* A container's name; "the command" or "the host" outside any. */
const char *lb_say_container(const struct lb_diagnosis *diagnosis, lb_id container);
/* The same, but a task outside any container goes by its process's name. */
const char *lb_say_owner(const struct lb_diagnosis *diagnosis, lb_id container, lb_id task);
const char *lb_say_string(const struct lb_diagnosis *diagnosis, lb_id string);
struct lb_short_text lb_say_task(const struct lb_diagnosis *diagnosis,
				 lb_id task);	      /* "app (pid 7)" */
struct lb_short_text lb_say_time(double nanoseconds); /* "none" for 0 */
/* Appends ", 94% of it in compact_logs", or nothing where no function is known. */
void lb_put_share(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
		  const struct lb_blame *blame);
/* Appends a line that says which process that was, and what called the function. */
void lb_put_task_and_caller(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
			    const struct lb_blame *blame);
