/*
 * Works out which files came from one recorder.
 *
 * A recorder reads the wall clock when it starts and after each step of that clock, and its
 * snapshots and every extract of them carry those readings, to the nanosecond. So files that share
 * one are joined (a union-find), unless they name different hosts. Files without any go by their
 * host alone.
 */
#pragma once

#include "base/collections/map.h"
#include "model/meta.h"

/* All zeroes is empty. Files are numbered from 0, in the order in which they are added. */
struct lb_same_recorder {
	LB_VECTOR(struct lb_file_set) files;
	struct lb_map first_with; /* a reading -> a file, plus one */
};

/* `host` stands for the file's host, and is 0 where it names none. False without memory. */
bool lb_same_recorder_add(struct lb_same_recorder *recorders, const struct lb_meta *meta,
			  lb_id host);
/* The first file of its recorder, which may be itself. */
size_t lb_same_recorder_first(struct lb_same_recorder *recorders, size_t file);
/* The host that any file of its recorder names. */
lb_id lb_same_recorder_host(struct lb_same_recorder *recorders, size_t file);
void lb_same_recorder_release(struct lb_same_recorder *recorders);
