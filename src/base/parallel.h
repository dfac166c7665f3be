/* Shares independent pieces of work among the CPUs that the process may use. */
#pragma once

#include "base/error.h"

#define LB_MAX_WORKERS 8

/* `worker` is below LB_MAX_WORKERS, and no two calls with the same one run at once. */
typedef struct lb_error *lb_piece_of_work(void *context, size_t worker, size_t piece);

/* The most threads that so many pieces would get. */
size_t lb_worker_count(size_t pieces);
/*
 * Does each piece below `pieces`, on at most `most_workers` threads of which the caller's is one.
 * Where no thread can be started, the caller does them all. It stops at a failure, and gives that.
 */
struct lb_error *lb_in_parallel(lb_piece_of_work *work, void *context, size_t pieces,
				size_t most_workers);
