/* The heap of a command that reads recordings, and then exits. */
#pragma once

/*
 * Such a command fills some tens of megabytes once, and reads them at random. On small pages the
 * faults and the misses of the TLB are a sixth of its time, most of all in a virtual machine.
 */
void lb_heap_use_huge_pages(void);
