/* The JVM's threads, as they are now. That is of use only for one that is still asleep. */
#pragma once

#include "languages/hotspot/jvm.h"
#include "languages/hotspot/monitor_abi.h"

/* The `JavaThread` whose stack holds `address`, or 0. */
uint64_t lb_jvm_thread_by_stack(struct lb_vm *vm, uint64_t address);
/* False where waits for monitors come whole, or the way is not found. */
bool lb_jvm_find_monitor_path(struct lb_vm *vm, struct lb_jvm_monitor_path *path);
/* The id of the thread that holds an `ObjectMonitor`, in the process's own namespace, or 0. */
pid_t lb_jvm_monitor_holder(struct lb_vm *vm, uint64_t monitor);
