/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Samples waits in proportion to their length. BPF and the recorder both build this file.
 *
 * The waits of one kind are laid end to end, and that line is cut into steps. Each step has one
 * point, at random. The wait that covers the point is drawn, and weighs as much as the step. So a
 * kind's total is right to within a step, and no rhythm of the program can fall in with the points.
 *
 * A step is a fixed fraction of what the kind has lately waited, so a thousand threads give few
 * more samples than one. The fraction grows as their tenant uses up its rate. Nothing is ever
 * refused: a longer step only makes the estimate coarser.
 */
#pragma once

#include "base/rate_limit.h"

/* So that a drawn wait stands for at least two of its own length. */
#define LB_DRAW_STEP_PER_THRESHOLD 2
#define LB_DRAW_SHORTEST_STEP 20000000ULL
/* A thread draws first, so that most of its waits touch nothing that threads share. */
#define LB_DRAW_THREAD_STEP 8000000ULL
/* What a kind has waited is halved every 2^33 ns, or 8.6 s. */
#define LB_DRAW_EPOCH_SHIFT 33
/* A tenant earns 20 samples a second. Each 192 that it owes double its steps. */
#define LB_DRAW_COST 50000000ULL
#define LB_DRAWS_A_LEVEL 192
/* From a 512th of what the kind has waited to a 32nd. Past that, only the shortest steps grow. */
#define LB_DRAW_FINEST_SHIFT 9
#define LB_DRAW_COARSE_LEVEL 4
#define LB_DRAW_HIGHEST_LEVEL 20

#define LB_DRAW_INLINE static inline __attribute__((always_inline))

/* All zeroes is one that has not begun. */
struct lb_draw {
	uint64_t step;	     /* that of the next point */
	uint64_t to_point;   /* from here */
	uint64_t past_point; /* from there to the end of its step */
};

struct lb_draw_kind {
	struct lb_draw draw;
	uint64_t waited, epoch;
	uint64_t unsent; /* the weight of draws that found no room, which goes with the next */
};

/* 16 bits of `random` place the point. */
LB_DRAW_INLINE void lb_draw_next_step(struct lb_draw *draw, uint64_t step, uint32_t random)
{
	uint64_t before = (step >> 16) * (random & 0xffff) + 1;

	*draw = (struct lb_draw){step, draw->past_point + before, step - before};
}

/* Whether `amount` goes by without a point, in which case it has been taken. */
LB_DRAW_INLINE bool lb_draw_passes(struct lb_draw *draw, uint64_t amount)
{
	uint64_t to_point = *(volatile uint64_t *)&draw->to_point;

	if (amount >= to_point)
		return false;
	draw->to_point = to_point - amount;
	return true;
}

/* Gives the weight of `amount`, mostly 0. `step` is for the points to come, and is no shorter. */
LB_DRAW_INLINE uint64_t lb_draw(struct lb_draw *draw, uint64_t amount, uint64_t step,
				uint32_t random)
{
	uint64_t weight = 0;

	if (!draw->step)
		lb_draw_next_step(draw, step, random * 0x9e3779b1u >> 16);
	/* It can cover the last of one step and the first of the next. */
	for (int i = 0; i < 2 && amount >= draw->to_point; i++) {
		weight += draw->step;
		amount -= draw->to_point;
		lb_draw_next_step(draw, step, random >> 16 * i);
	}
	lb_draw_passes(draw, amount);
	return weight;
}

LB_DRAW_INLINE uint64_t lb_draw_for_thread(struct lb_draw *draw, uint64_t duration, uint32_t random)
{
	return duration >= LB_DRAW_THREAD_STEP
		       ? duration
		       : lb_draw(draw, duration, LB_DRAW_THREAD_STEP, random);
}

LB_DRAW_INLINE uint64_t lb_draw_least_step(uint64_t duration, uint64_t threshold)
{
	/* The long waits of a kind differ by less than a factor of two. */
	return LB_MAX(LB_DRAW_STEP_PER_THRESHOLD *
			      (duration < threshold ? threshold : 2 * duration),
		      LB_DRAW_SHORTEST_STEP);
}

/* The quick way for most waits, which needs no tenant. If it gives false, call the one below. */
LB_DRAW_INLINE bool lb_draw_kind_passes(struct lb_draw_kind *kind, uint64_t amount, uint64_t least,
					uint64_t now)
{
	if (now >> LB_DRAW_EPOCH_SHIFT > kind->epoch || kind->draw.step < least / 2 ||
	    !lb_draw_passes(&kind->draw, amount))
		return false;
	kind->waited += amount;
	return true;
}

/* Gives the weight of `amount`, and charges `tenant` unless that is 0. */
LB_DRAW_INLINE uint64_t lb_draw_for_kind(struct lb_draw_kind *kind, struct lb_rate_limit *tenant,
					 uint64_t amount, uint64_t least, bool is_coarse,
					 uint64_t now, uint32_t random)
{
	uint64_t age = lb_sub_or_zero(now >> LB_DRAW_EPOCH_SHIFT, kind->epoch), step, weight;
	uint64_t level = lb_rate_debt(tenant, now) / (LB_DRAWS_A_LEVEL * LB_DRAW_COST);

	kind->epoch += age;
	/* After that long it would be put at the wrong time. */
	if (age > 1)
		kind->unsent = 0;
	kind->waited = (kind->waited >> LB_MIN(age, 63)) + amount;
	level = LB_MIN(level, LB_DRAW_HIGHEST_LEVEL);
	if (is_coarse)
		level = LB_MAX(level, LB_DRAW_COARSE_LEVEL);
	step = kind->waited >> (LB_DRAW_FINEST_SHIFT - LB_MIN(level, LB_DRAW_COARSE_LEVEL));
	step = LB_MAX(step,
		      LB_DRAW_SHORTEST_STEP << lb_sub_or_zero(level, LB_DRAW_COARSE_LEVEL - 1));
	step = LB_MAX(step, least);
	/* A step that a flood has left behind would hide what comes after it. */
	if (kind->draw.step < least / 2 || (age && kind->draw.step > 2 * step))
		kind->draw = (struct lb_draw){0};
	weight = lb_draw(&kind->draw, amount, step, random);
	if (!weight)
		return 0;
	lb_rate_charge(tenant, now, LB_DRAW_COST);
	weight += kind->unsent;
	kind->unsent = 0;
	return weight;
}
