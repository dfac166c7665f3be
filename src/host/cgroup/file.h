/* A cgroup's files of counters, which are read every second. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LB_CGROUP_TEXT_SIZE 1024

/* From its start. False for an `fd` of -1, and once the cgroup has been removed. */
bool lb_cgroup_file_read(int fd, char text[LB_CGROUP_TEXT_SIZE]);
/* Opening a file costs five times as much as reading it, but others need descriptors more. */
bool lb_cgroup_file_may_stay_open(int fd);
/* The number that ends the first line which starts with `start`. */
bool lb_cgroup_find_number(const char *text, const char *start, uint64_t *number);
