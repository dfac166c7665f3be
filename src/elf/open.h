/* A binary whose parser runs in this process. The descriptors are not kept. */
#pragma once

#include "binary/binary.h"

/* `debug_fd` may be -1. */
struct lb_error *lb_binary_open_with_debug_file(int fd, int debug_fd, struct lb_binary **binary);
/* As the first, for a short-lived reader: it spends memory on names to save time. */
struct lb_error *lb_binary_open_unpacked(int fd, int debug_fd, struct lb_binary **binary);
/* The running kernel's vdso for 64-bit processes. */
struct lb_error *lb_binary_open_vdso(struct lb_binary **binary);
