/* What the detectors share. Each adds suspects, and causes.c decides which caused which. */
#pragma once

#include "base/collections/buffer.h"
#include "explain/blame.h"
#include "explain/finding.h"
#include "explain/statistics/burst.h"
#include "explain/trace.h"

/* A change that may have done harm, or a hold-up that some change may explain. */
struct lb_suspect {
	enum lb_finding_kind kind;
	enum lb_stream stream;
	struct lb_range range;
	lb_id container, function; /* to blame */
	lb_id affected;		   /* where it showed: mostly the same container */
	double cost;		   /* the nanoseconds that a change used, or a stand-in for them */
	double harm;		   /* those that work lost by waiting */

	struct lb_trace trace; /* of a hold-up; else it has no wait */
	bool outside;	       /* the culprit was not recorded */
	bool in_kernel;	       /* most of the CPU time was the kernel's */
	bool routine;	       /* a start-up, or a short or periodic job */
	bool steady;	       /* it was so all along */
	bool new_code;	       /* and not more of the usual */
	bool death;

	/* Of a disk. */
	lb_id device;
	bool reads; /* more than it wrote */
	/* Of the network. */
	enum lb_network_kind errors;
	lb_id far_end;

	struct lb_buffer summary, detail;
	/* Set by lb_find_causes(). */
	struct lb_suspect *cause;
	bool is_aside; /* it only came with its cause's incident */
};

/* What reaches into this last part of the time searched is wrong now. */
#define LB_PRESENT (30 * LB_SECOND)

struct lb_diagnosis {
	struct lb_evidence *evidence;
	struct lb_focus focus;
	struct lb_range
		searched; /* all that the user asked about; the longer, the higher the bar */
	struct lb_grid grids[LB_STREAM_COUNT];
	LB_VECTOR(lb_id) containers; /* all of them, the host first */
	LB_VECTOR(struct lb_suspect) suspects;
	struct lb_notes *caveats;
};

typedef struct lb_error *lb_detector(struct lb_diagnosis *diagnosis);

lb_detector lb_detect_contention;
lb_detector lb_detect_cpu;
lb_detector lb_detect_deaths; /* after that of processes */
lb_detector lb_detect_disks;
lb_detector lb_detect_faults;
lb_detector lb_detect_holdups; /* after those of changes */
lb_detector lb_detect_memory;
lb_detector lb_detect_network;
lb_detector lb_detect_processes;
lb_detector lb_detect_rdma;
lb_detector lb_detect_spans;
lb_detector lb_detect_throttling;

/* Gives each suspect its likeliest cause among the others, if it has one. */
void lb_find_causes(struct lb_diagnosis *diagnosis);
/* Of the suspects so far, the change in which a hold-up's trace ends; or NULL. */
struct lb_suspect *lb_change_behind(const struct lb_diagnosis *diagnosis,
				    const struct lb_suspect *holdup);
/* Adds a finding for each of the worst incidents. */
struct lb_error *lb_report_incidents(struct lb_diagnosis *diagnosis,
				     struct lb_explanation *explanation);
/* Adds what may have hidden the answer. */
void lb_add_caveats(struct lb_diagnosis *diagnosis, const struct lb_explanation *explanation);

/* Only the costliest suspects are kept, so ask before the work of describing one. */
bool lb_diagnosis_has_room(const struct lb_diagnosis *diagnosis, double cost);
/* Takes the suspect's texts. */
struct lb_error *lb_diagnosis_add(struct lb_diagnosis *diagnosis, struct lb_suspect *suspect);
void lb_suspect_release(struct lb_suspect *suspect);
#define LB_SUSPECT LB_CLEANUP(lb_suspect_release) struct lb_suspect

/* Adds a suspect for a container's CPU time in `range`; with a `tid`, for that thread's function.
 */
struct lb_error *lb_suspect_cpu(struct lb_diagnosis *diagnosis, lb_id container,
				struct lb_range range, int32_t tid);

/* The function in which most of a container's crashes in `range` were; none if not known. */
lb_id lb_usual_crash_site(const struct lb_evidence *evidence, lb_id container,
			  struct lb_range range);

bool lb_shares_a_disk(const struct lb_evidence *evidence, lb_id container, lb_id device);

/* For a tally of one container, with the thresholds left to the caller. */
struct lb_burst_query lb_container_query(const struct lb_diagnosis *diagnosis,
					 enum lb_stream stream, lb_id container);

/* Whether most of a burst's excess is of processes starting or ending. `function` may be none. */
bool lb_burst_is_startup_or_exit(const struct lb_diagnosis *diagnosis, enum lb_stream stream,
				 lb_id container, lb_id function, const struct lb_burst *burst);

/* Whether what a task did in `range` was its process's start-up, or a short or periodic job. */
bool lb_is_routine(const struct lb_diagnosis *diagnosis, lb_id task, struct lb_range range);
/* Whether the task's process began within the recording, and at most a little before `time`. */
bool lb_is_young(const struct lb_evidence *evidence, lb_id task, uint64_t time);
/* How much CPU time a container takes in as long a time as `range`, outside it. */
double lb_usual_cpu_time(const struct lb_evidence *evidence, lb_id container,
			 struct lb_range range);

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
struct lb_short_text lb_say_count(double count);
struct lb_short_text lb_say_size(double bytes);
/* Appends " in compact_logs", or nothing for no function. */
void lb_put_function(struct lb_buffer *out, const struct lb_diagnosis *diagnosis, lb_id function);
/* Appends ", 94% of it in compact_logs", or nothing where no function is known. */
void lb_put_share(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
		  const struct lb_blame *blame);
/* Appends a line that says which process that was, and what called the function. */
void lb_put_task_and_caller(struct lb_buffer *out, const struct lb_diagnosis *diagnosis,
			    const struct lb_blame *blame);
