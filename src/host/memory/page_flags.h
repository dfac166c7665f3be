/* The bits of an entry of /proc/PID/pagemap, and the flags of a frame in /proc/kpageflags. */
#pragma once

#include <linux/kernel-page-flags.h>

#include "base/io/file.h"

#define LB_PAGEMAP_PRESENT ((uint64_t)1 << 63)
#define LB_PAGEMAP_FILE_OR_SHARED ((uint64_t)1 << 61)
#define LB_PAGEMAP_EXCLUSIVE ((uint64_t)1 << 56)
#define LB_PAGEMAP_FRAME_MASK (((uint64_t)1 << 55) - 1)
#define LB_PAGE_FLAG(name) ((uint64_t)1 << KPF_##name)

/* None where they cannot be read. */
static inline uint64_t lb_page_flags(int kpageflags, uint64_t frame)
{
	uint64_t flags;

	return lb_read_all_at(kpageflags, &flags, sizeof(flags), frame * sizeof(flags)) ? flags : 0;
}
