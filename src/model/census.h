/*
 * A census is what one process holds: its events of one time, in a stream that `is_census`. It
 * replaces the process's earlier ones. An event of no weight says that it holds nothing any more.
 */
#pragma once

#include "base/clock.h"

/* A recorder repeats a census that has not changed, so that any minute has one of each process. */
#define LB_CENSUS_RETELL (30 * LB_SECOND)
#define LB_CENSUS_LOOK_BACK (2 * LB_CENSUS_RETELL)

/* The bytes that one sampled page stands for, at the least. */
#define LB_CENSUS_GRAIN (128 * LB_KIB)

/* The only frame of what no sampled page accounts for. */
#define LB_FRAME_BEFORE_RECORDING "(resident before the recording)"
#define LB_FRAME_UNACCOUNTED "(unaccounted for)"
