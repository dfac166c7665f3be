/*
 * One parser process, as the recorder holds it. Thread-safe.
 *
 * It is this program's own file, run again, so the static build and the image need no other, and a
 * package that is upgraded under a recorder changes nothing. It starts with its first session,
 * on that session's thread.
 */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "confined/protocol.h"

/* For what reads no file. Twice this is within LB_LONGEST_WAIT, so no neighbour's sample is lost.
 */
#define LB_PARSER_REPLY_TIME (2 * LB_SECOND)

/* These follow "its parser". */
#define LB_PARSER_CRASHED "crashed or was killed"
#define LB_PARSER_HUNG "took too long"
#define LB_PARSER_LIED "gave a damaged reply"
#define LB_PARSER_FULL "ran out of memory"

struct lb_parser_process;

struct lb_error *lb_parser_process_new(struct lb_parser_process **process);
struct lb_parser_process *lb_parser_process_hold(struct lb_parser_process *process);
/* The last one ends it. */
void lb_parser_process_drop(struct lb_parser_process *process);
bool lb_parser_process_has_other_users(const struct lb_parser_process *process);

/* Runs it, unless that has been done, and waits until it is confined. */
struct lb_error *lb_parser_process_start(struct lb_parser_process *process);
/* Kills it, and waits for nothing. Only the first `fate`, a constant, is kept. */
void lb_parser_process_end(struct lb_parser_process *process, const char *fate);
/* NULL until it has been ended. */
const char *lb_parser_process_fate(const struct lb_parser_process *process);
int lb_parser_process_socket(const struct lb_parser_process *process);
uint64_t lb_parser_process_cpu_time(const struct lb_parser_process *process);

/* Tells it that a binary is no longer needed, as soon as its socket has room. */
void lb_parser_process_forget(struct lb_parser_process *process, uint64_t binary);
void lb_parser_process_flush(struct lb_parser_process *process);

/* Never blocks. `fd` may be -1. */
bool lb_send_with_fd(int socket, const void *bytes, size_t size, int fd);
/* False if nothing has come by `deadline`. */
bool lb_await_message(int socket, uint64_t deadline);

/* Collects the processes that have ended, and waits for the dying until `deadline`. */
void lb_parser_processes_reap(uint64_t deadline);
/* What this process and its parsers have used, past ones included. */
uint64_t lb_cpu_time_with_parsers(void);
/* What they hold now that is no file's. */
uint64_t lb_memory_with_parsers(void);
