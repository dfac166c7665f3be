/* Loads waits.bpf.c into the kernel, and is the recorder's only way to its maps. */
#pragma once

#include "base/collections/vector.h"
#include "base/error.h"
#include "model/event.h"
#include "sources/waits/bpf/abi.h"

struct lb_waits_program;

struct lb_waits_balance {
	uint64_t cgroup; /* 0 for all those that found the table full */
	uint64_t delay;
	uint64_t dropped;
	struct lb_waits_step steps[LB_WAITS_STEPS];
	int32_t pid, tid; /* of a recent thread of it; 0 where none is known */
};

typedef LB_VECTOR(struct lb_waits_balance) lb_waits_balances;
typedef LB_VECTOR(struct lb_waits_ongoing) lb_waits_ongoing_list;

/*
 * Loads the program but does not start it. The caller fills in what to record; what describes the
 * kernel and the architecture is filled in here.
 */
struct lb_error *lb_waits_program_load(struct lb_waits_config config, size_t member_count,
				       struct lb_waits_program **program);
/* `fd` is a PERF_COUNT_SW_BPF_OUTPUT event on that CPU. */
struct lb_error *lb_waits_program_set_ring(struct lb_waits_program *program, uint32_t cpu, int fd);
/* A member is a cgroup's id or a pid, as the scope has it. Follow changes with an adoption. */
struct lb_error *lb_waits_program_add_member(struct lb_waits_program *program, uint64_t member);
void lb_waits_program_remove_member(struct lb_waits_program *program, uint64_t member);
/* Nothing is sent before the first adoption. */
struct lb_error *lb_waits_program_attach(struct lb_waits_program *program);
/* Starts timing the threads that are in the scope but have not run since they entered it. */
struct lb_error *lb_waits_program_adopt(struct lb_waits_program *program);

/* Says that the rings have been read, and so each have room for that many records. */
void lb_waits_program_harvested(struct lb_waits_program *program, size_t ring_records);
struct lb_waits_status lb_waits_program_status(struct lb_waits_program *program);

struct lb_error *lb_waits_program_balances(struct lb_waits_program *program,
					   lb_waits_balances *balances);
/* Makes `cgroup` spend the budget of `payer`. */
void lb_waits_program_share_budget(struct lb_waits_program *program, uint64_t cgroup,
				   uint64_t payer);
void lb_waits_program_close_account(struct lb_waits_program *program, uint64_t cgroup);

/* The threads that have been off a CPU since some time within `began`. */
struct lb_error *lb_waits_program_list_ongoing(struct lb_waits_program *program,
					       struct lb_range began, lb_waits_ongoing_list *list);
/* True if the thread has not run since it was listed. */
bool lb_waits_program_still_waiting(struct lb_waits_program *program,
				    const struct lb_waits_ongoing *ongoing);

void lb_waits_program_free(struct lb_waits_program *program);
LB_DEFINE_OWNER(lb_waits_program)
