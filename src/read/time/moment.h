/* Moments of a recording, as people type and read them. Local time follows TZ. */
#pragma once

#include "base/option.h"
#include "base/units.h"
#include "model/meta.h"

enum lb_moment_kind {
	LB_MOMENT_UNSET,
	LB_MOMENT_BEFORE_END,  /* -5s */
	LB_MOMENT_AFTER_START, /* +2s */
	LB_MOMENT_MONOTONIC,   /* an event's `time` */
	LB_MOMENT_WALL,	       /* @1772334725, 5m ago */
	LB_MOMENT_NUMBER,      /* either of those two, in a unit that its size tells */
	LB_MOMENT_TIME_OF_DAY, /* 03:12:05.2 */
	LB_MOMENT_DATE,	       /* 2026-03-01T03:12:05Z, Mar 1 03:12:05 */
};

/* A TIME as it was typed. Which instant it means depends on the recording. */
struct lb_moment {
	enum lb_moment_kind kind;
	uint64_t nanoseconds; /* since the kind's origin; for the last two, since midnight */
	bool has_zone;
	int zone;	      /* seconds east of UTC */
	int year, month, day; /* the year may be 0 */
	uint64_t precision;   /* a minute for 03:12, and so on down to a second; else 0 */
};

struct lb_error *lb_parse_moment(const char *text, struct lb_moment *moment);
lb_option_parser lb_option_moment; /* struct lb_moment */

/*
 * Makes a bare number monotonic or wall time, given what the recording covers on each clock.
 * Either may be LB_NO_TIME. It leaves other moments alone.
 */
struct lb_error *lb_moment_choose_clock(struct lb_moment *moment, struct lb_range monotonic,
					struct lb_range wall);
/*
 * Gives the time on the recording's clock, which may lie outside what it covers. A day or year
 * that is left out is the one that brings it closest. An unset moment leaves *time alone.
 */
struct lb_error *lb_moment_resolve(const struct lb_moment *typed, const struct lb_meta *meta,
				   uint64_t *time);

/*
 * "03:12:05.200", cut to `decimals` places, or "+2.300s" where the recording has no wall clock.
 * Either reads back as a TIME.
 */
struct lb_short_text lb_format_time(const struct lb_meta *meta, uint64_t time, int decimals);
/* The same with the date and zone, in RFC 3339. */
struct lb_short_text lb_format_date(const struct lb_meta *meta, uint64_t time, int decimals);
