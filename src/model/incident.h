/* Deaths, as events of the `event` stream. Their task is the one that died. */
#pragma once

#include "base/units.h"

#define LB_EVENT_CRASH "crash" /* the value is the signal */
#define LB_EVENT_OOM "oom"

/* The signals whose default is to dump core. A process that SIGTERM or SIGKILL ends was stopped. */
bool lb_signal_is_crash(uint64_t signal);
/* "SIGSEGV", or "signal 77". */
struct lb_short_text lb_signal_name(uint64_t signal);
