/*
 * What the JVM was doing to a thread. By the time that a sample is read, the JVM's own flags have
 * moved on, but the sample's stack still shows which of its functions the thread was in.
 */
#pragma once

#include "languages/hotspot/jvm.h"

enum lb_jvm_role {
	LB_JVM_STOPS,	  /* it waits for a safepoint to end */
	LB_JVM_OPERATES,  /* it brings one about, or does its work */
	LB_JVM_COLLECTS,  /* it collects, or asks for that */
	LB_JVM_COLLECTOR, /* the loop of a collector's thread, which also idles there */
	LB_JVM_ENTERS,	  /* it contends for a monitor */
};

/* Prefixes of symbols, for the releases that have them. */
#define LB_JVM_FUNCTIONS(F)                                                                        \
	F(STOPS, "_ZN20SafepointSynchronize5blockE")                                               \
	F(STOPS, "_ZN18SafepointMechanism7processE")                                               \
	F(STOPS, "_ZN8VMThread7executeE")                                                          \
	F(OPERATES, "_ZN20SafepointSynchronize5beginE")                                            \
	F(OPERATES, "_ZN12VM_Operation8evaluateE")                                                 \
	F(COLLECTS, "JVM_GC")                                                                      \
	F(COLLECTS, "_ZN15G1CollectedHeap19do_collection_pauseE")                                  \
	F(COLLECTS, "_ZN15G1CollectedHeap32do_collection_pause_at_safepointE")                     \
	F(COLLECTS, "_ZN15G1CollectedHeap39do_collection_pause_at_safepoint_helperE")              \
	F(COLLECTS, "_ZN16VM_G1CollectFull4doitE")                                                 \
	F(COLLECTS, "_ZN20VM_G1PauseConcurrent4doitE")                                             \
	F(COLLECTS, "_ZN16VM_CGC_Operation4doitE")                                                 \
	F(COLLECTS, "_ZN16GenCollectedHeap13do_collectionE")                                       \
	F(COLLECTS, "_ZN16GenCollectedHeap17mem_allocate_workE")                                   \
	F(COLLECTS, "_ZN18GenCollectorPolicy17mem_allocate_workE")                                 \
	F(COLLECTS, "_ZN16DefNewGeneration7collectE")                                              \
	F(COLLECTS, "_ZN12SerialFullGC19invoke_at_safepointE")                                     \
	F(COLLECTS, "_ZN10SerialHeap17mem_allocate_workE")                                         \
	F(COLLECTS, "_ZN10PSScavenge6invokeE")                                                     \
	F(COLLECTS, "_ZN10PSScavenge16invoke_no_policyE")                                          \
	F(COLLECTS, "_ZN17PSParallelCompact16invoke_no_policyE")                                   \
	F(COLLECTS, "_ZN20ParallelScavengeHeap17mem_allocate_workE")                               \
	F(COLLECTS, "_ZN13VM_ZOperation4doitE")                                                    \
	F(COLLECTS, "_ZN14ZPageAllocator16alloc_page_stallE")                                      \
	F(COLLECTS, "_ZN19VM_ShenandoahFullGC4doitE")                                              \
	F(COLLECTS, "_ZN26VM_ShenandoahDegeneratedGC4doitE")                                       \
	F(COLLECTOR, "_ZN10GangWorker4loopE")                                                      \
	F(COLLECTOR, "_ZN10GangWorker3runE")                                                       \
	F(COLLECTOR, "_ZN12WorkerThread3runE")                                                     \
	F(COLLECTOR, "_ZN12GCTaskThread3runE")                                                     \
	F(COLLECTOR, "_ZN18ConcurrentGCThread3runE")                                               \
	F(COLLECTOR, "_ZN20ConcurrentMarkThread3runE")                                             \
	F(COLLECTOR, "_ZN25ConcurrentMarkSweepThread3runE")                                        \
	F(ENTERS, "_ZN13ObjectMonitor5enterE")                                                     \
	F(ENTERS, "_ZN13ObjectMonitor6EnterIE")                                                    \
	F(ENTERS, "_ZN13ObjectMonitor8ReenterIE")                                                  \
	F(ENTERS, "_ZN13ObjectMonitor14enter_internalE")                                           \
	F(ENTERS, "_ZN13ObjectMonitor16reenter_internalE")

void lb_jvm_find_functions(struct lb_vm *vm, struct lb_jvm_binary *binary);
/* Once a batch. */
void lb_jvm_update_pauses(struct lb_vm *vm);
void lb_jvm_find_activity(struct lb_vm *vm, struct lb_vm_stack *stack);
