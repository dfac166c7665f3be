/*
 * Writes to a file, and syncs it, for a thread that must never wait for the disk. Even a write to
 * the page cache can wait: for a page under writeback, for the journal, or for a frozen file
 * system.
 *
 * Writes reach the page cache in the order in which they were put, so the death of the process
 * leaves a prefix of them. One that fails is tried again at each flush, and holds back the rest.
 * They reach the disk in any order.
 */
#pragma once

#include "base/clock.h"
#include "base/error.h"

#define LB_SYNC_INTERVAL (3 * LB_SECOND)
#define LB_MAX_UNWRITTEN (8 * LB_MIB)

struct lb_write_behind;

/* Borrows `fd`. */
struct lb_error *lb_write_behind_new(int fd, struct lb_write_behind **file);
/*
 * For bytes that only lb_write_behind_read() will want. The file is lb_open_scratch()'s, is made
 * once enough is waiting, and is never synced. Borrows `directory`.
 */
struct lb_error *lb_write_behind_new_scratch(const char *directory, struct lb_write_behind **file);
/* Writes and syncs what is left, and waits for that. */
void lb_write_behind_free(struct lb_write_behind *file);

/* Copies the bytes. Fails, with errno set, without memory or once LB_MAX_UNWRITTEN are waiting. */
bool lb_write_behind_put(struct lb_write_behind *file, const void *bytes, size_t size,
			 uint64_t offset);
/* Like lb_read_all_at(), as if all that was put had been written. Any thread may call it. */
bool lb_write_behind_read(struct lb_write_behind *file, void *bytes, size_t size, uint64_t offset);
/* Starts writing. Gives the errno of a write or sync that has failed since the last call, or 0. */
int lb_write_behind_flush(struct lb_write_behind *file);
/* Waits until what was flushed is in the page cache, or has failed to get there. */
void lb_write_behind_wait(struct lb_write_behind *file);
/* For how long the oldest flush that is not yet on the disk has been waiting. */
uint64_t lb_write_behind_lag(struct lb_write_behind *file);
