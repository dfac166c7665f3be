/* The heap of a command that reads recordings, and then exits. */
#pragma once

/*
 * Such a command fills some tens of megabytes once, and reads them at random. Page faults and
 * misses of the TLB are a sixth of its time, most of all in a virtual machine. `path` is its first
 * input.
 */
void lb_heap_prepare(const char *path);
