/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF program and the recorder tell each other. Both are built from this file. */
#pragma once

#include "languages/walk/abi.h"
#include "sources/waits/draw.h"
#include "sources/waits/targets/abi.h"

#define LB_WAITS_TURNS 16
#define LB_WAITS_LENGTH_CLASSES 12
#define LB_WAITS_SITES 4
/* An account remembers its delay at this many steps, so it need be read only once a second. */
#define LB_WAITS_STEPS 16
#define LB_WAITS_STEP 100000000
#define LB_WAITS_KERNEL_DEPTH 64
#define LB_WAITS_MAX_REGISTERS 34
/* The time of a waker's stack that was over its budget. No sample has it. */
#define LB_WAITS_STACK_REFUSED 1
/* Who has a CPU is sampled at each multiple of 2^20 ns, which is about a millisecond. */
#define LB_WAITS_TICK_SHIFT 20

/* Fixed before loading, so that the verifier drops the code that does not apply. */
struct lb_waits_config {
	uint64_t threshold;
	int64_t preempt_count_offset; /* from a CPU's run queue; 0 where it is not per CPU */
	uint32_t interrupt_mask;      /* the bits of that count which mean "in an interrupt" */
	uint32_t account_count;
	uint32_t by_irq_work;			     /* see irq_work.h */
	uint32_t register_count, pc_index, sp_index; /* in the words of struct pt_regs */
	uint8_t calls[LB_WAITS_CALL_NUMBERS];	     /* see targets/calls.h */
};

/* Written by the recorder only. */
struct lb_waits_control {
	uint64_t readings;		   /* changes whenever the accounts have been emptied */
	uint64_t opened_before;		   /* `opened` at that time */
	uint64_t began_since, began_until; /* which ongoing waits to list */
	uint64_t adopts_acceptors;	   /* which ends of connections `adopt_sockets` takes */
};

/* Written by the program only. */
struct lb_waits_status {
	uint64_t untracked;  /* times that the kernel had no memory for a thread */
	uint64_t unsent;     /* waits that were not seen whole */
	uint64_t opened;     /* accounts of single cgroups */
	uint64_t unbooked;   /* times that the table of accounts was full */
	uint64_t migrations; /* of several threads at once, across the scope's edge */
};

enum lb_waits_party_kind {
	LB_PARTY_UNKNOWN,
	LB_PARTY_TASK,
	LB_PARTY_OUTSIDE,
	LB_PARTY_INTERRUPT,
	LB_PARTY_IDLE,
};

/* Whoever woke a thread or had its CPU. Only a task within the scope is identified. */
struct lb_waits_party {
	uint64_t cgroup;
	int32_t pid, tid; /* as the recorder sees them */
	uint32_t kind;
	uint32_t unused;
};

/* A period on a CPU that spanned at least one tick. */
struct lb_waits_turn {
	uint64_t since, until;
	struct lb_waits_party party;
};

enum lb_waits_flag {
	LB_WAITS_IO = 1,
	LB_WAITS_KILLED = 2, /* only the end of its process ended it */
};

/* One period off a CPU: asleep from `since`, then runnable from `runnable_since` to `until`. */
struct lb_waits_record {
	uint64_t since, runnable_since, until;
	uint64_t throttled;	   /* how much of the runnable part was its quota's doing */
	uint64_t weight;	   /* the time that it stands for, if it was drawn; else 0 */
	uint64_t waker_stack_time; /* names the sample that has the waker's stack; or 0 */
	uint32_t flags;
	int32_t holder; /* the tid that had the lock, for a wait that is joined from slices */
	struct lb_waits_party waker;
	/* Its longest stay in one CPU's queue, and that CPU's latest turns, in any order. */
	uint64_t queued_since, queued_until;
	struct lb_waits_turn turns[LB_WAITS_TURNS + 1];
	struct lb_waits_target target;
};

/* One wait of one thread, in the kernel's terms. */
struct lb_waits_identity {
	uint64_t task, pid, switches;
	uint64_t joined_since; /* of a wait that comes in slices, or 0 */
};

/* A thread that is still waiting. */
struct lb_waits_ongoing {
	struct lb_waits_record record;
	struct lb_waits_party self;
	struct lb_waits_identity identity;
	struct lb_walk_thread for_walker;
	uint32_t cpu;
	uint32_t kernel_depth;
	uint32_t has_registers;
	uint32_t cgroup_namespace;
	uint64_t kernel_stack[LB_WAITS_KERNEL_DEPTH];
	uint64_t registers[LB_WAITS_MAX_REGISTERS];
};

/* A wait for a runtime's lock, so far. */
struct lb_waits_slices {
	uint64_t since;		 /* 0 if there is none */
	uint64_t until, runtime; /* the clock and the thread's CPU time, after the last slice */
	uint64_t holder, lead;	 /* see count_holder() */
	uint64_t offered;	 /* how much of it has been offered as short waits */
};

/* The last stack that a thread sent as a waker. */
struct lb_waits_own_stack {
	uint64_t time, used_at;
	uint64_t call; /* see call_of_current() */
};

/* A thread within the scope. */
struct lb_waits_thread {
	uint64_t since;		 /* 0 while it is on a CPU */
	uint64_t runnable_since; /* 0 while it is asleep */
	/* When it last got or left a CPU, or 0, and the kernel's totals for it then. */
	uint64_t switched_at, runtime, run_delay;
	uint64_t unbooked_delay; /* not yet added to its cgroup's account */
	/* Where the throttled time of its queue is, or 0 to watch that of its whole group. */
	uint64_t throttled_clock;
	uint64_t throttled_before, throttled;
	uint64_t stay_since, longest_since, longest_until;
	uint16_t longest_cpu;
	uint16_t flags;
	uint32_t switches; /* the kernel's count of them, when the wait began */
	struct lb_waits_party waker;
	uint64_t waker_stack_time;
	struct lb_draw draw;
	uint64_t answered; /* the socket whose far end the waker was using, or 0 */
	struct lb_waits_slices slices;
	uint64_t offered_twice;		/* as short waits, and then within a long one */
	uint64_t sites[LB_WAITS_SITES]; /* see site_at() */
	struct lb_waits_own_stack own_stack;
};

struct lb_waits_step {
	uint64_t time;
	uint64_t delay;
};

/* In an account's key, which is else a cgroup's id: it serves any of that tenant's cgroups. */
#define LB_WAITS_WHOLE_TENANT (1ULL << 63)

/* Since the recorder last emptied the table. */
struct lb_waits_account {
	uint64_t delay; /* time that its threads were runnable but neither running nor throttled */
	/* A recent thread of it, to tell its container by: the pid, and the tid in the low half. */
	uint64_t witness, witness_cgroup;
	struct lb_waits_step steps[LB_WAITS_STEPS]; /* `delay` when it last rose in each */
};
