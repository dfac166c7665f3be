/* Names an address in a process. */
#pragma once

#include "resolve/state.h"

lb_id lb_user_frame(struct lb_resolver *resolver, struct lb_thread *thread, uint64_t address);
