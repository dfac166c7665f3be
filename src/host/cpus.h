/* The host's CPUs, which come and go. */
#pragma once

#include "base/macros.h"

/* One more than the highest number that a CPU can have. */
unsigned lb_cpu_limit(void);
unsigned lb_cpus_online(void);
/* 0 while the CPU is offline, and a different number each time that it has come back. */
uint64_t lb_cpu_incarnation(unsigned cpu);
