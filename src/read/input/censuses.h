/*
 * Which of a process's censuses (model/census.h) answers for a time: the last before its end.
 *
 * Sums over that are then right, whoever makes them. A process that has gone says so itself, but
 * one whose recorder has gone, or that ended in a time which no file covers, cannot. So only the
 * censuses of a host's last unbroken stretch of recording count.
 */
#pragma once

#include "read/input/state.h"

uint32_t lb_census_streams(void);
/* The time in which the origin's last censuses of `asked` can be. LB_NO_TIME if none count. */
struct lb_range lb_census_range(const struct lb_input *input, const struct lb_origin *origin,
				struct lb_range asked);
/* From when a census of `time` no longer answers, even if its process has no later one. */
uint64_t lb_census_expiry(const struct lb_origin *origin, uint64_t time);
/* Learns of an open member's. Do so for all later files of its origin before asking about it. */
struct lb_error *lb_censuses_learn(struct lb_input *input, struct lb_member *member,
				   struct lb_range asked);
/* The same for all the members. */
struct lb_error *lb_censuses_learn_all(struct lb_input *input, struct lb_range asked);
/* Whether the event, which is still on the member's own clock, is of its process's last. */
bool lb_census_is_last(const struct lb_input *input, const struct lb_member *member,
		       const struct lb_event *event);
