/* What perf.data identifies a kernel by: its build id, and where one of its symbols is. */
#pragma once

#include "perf/data/header.h"

/* A loaded module's, or for NULL the kernel's own. "" where it cannot be read. */
void lb_running_kernel_build_id(const char *module, char hex[LB_BUILD_ID_HEX_SIZE]);
/* Reads a kallsyms file from its start, as far as that symbol. 0 where it is absent or hidden. */
uint64_t lb_kallsyms_address(int fd, const char *name);
