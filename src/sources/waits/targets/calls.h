/* What each system call of this architecture waits on. */
#pragma once

#include "sources/waits/targets/abi.h"

/* By a call's number: its enum lb_waits_call. */
extern const uint8_t lb_waits_calls[LB_WAITS_CALL_NUMBERS];
