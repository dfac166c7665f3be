/* The host's settings for huge pages. */
#pragma once

#include "model/meta.h"

/* The size of a transparent huge page; 0 where the kernel has none. */
uint64_t lb_thp_size(void);
/* Sets the properties that model/region.h names. */
struct lb_error *lb_describe_huge_pages(struct lb_meta *meta);
