/*
 * Where HotSpot keeps things. For its own debugger, libjvm.so exports tables of its classes' fields
 * and sizes ("VMStructs"), so no offset is written down here. Fields move between classes and
 * change their width from release to release; which of them exist tells the releases apart.
 */
#pragma once

#include "languages/vm.h"

/* Each row is a name of ours, the classes that may have the field, and its names there. */
#define LB_JVM_REQUIRED_FIELDS(F)                                                                  \
	F(RELEASE, "Abstract_VM_Version", "_s_vm_release")                                         \
	F(MAJOR_VERSION, "Abstract_VM_Version", "_vm_major_version")                               \
	F(CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address")                           \
	F(THREAD_COUNT, "Threads", "_number_of_threads")                                           \
	F(INTERPRETER, "AbstractInterpreter", "_code")                                             \
	F(QUEUE_START, "StubQueue", "_stub_buffer")                                                \
	F(QUEUE_SIZE, "StubQueue", "_buffer_limit")                                                \
	F(HEAP_MEMORY, "CodeHeap", "_memory")                                                      \
	F(HEAP_SEGMENT_MAP, "CodeHeap", "_segmap")                                                 \
	F(HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size")                                    \
	F(SPACE_START, "VirtualSpace", "_low_boundary")                                            \
	F(SPACE_END, "VirtualSpace", "_high_boundary")                                             \
	F(BLOCK_IS_USED, "HeapBlock::Header", "_used")                                             \
	F(BLOB_NAME, "CodeBlob", "_name")                                                          \
	F(BLOB_SIZE, "CodeBlob", "_size")                                                          \
	F(BLOB_DATA, "CodeBlob", "_data_offset")                                                   \
	F(BLOB_CODE, "CodeBlob", "_code_offset _code_begin")                                       \
	F(BLOB_FRAME_SIZE, "CodeBlob", "_frame_size")                                              \
	F(NMETHOD_METHOD, "nmethod CompiledMethod", "_method")                                     \
	F(NMETHOD_ID, "nmethod", "_compile_id")                                                    \
	F(NMETHOD_STUBS, "nmethod", "_stub_offset")                                                \
	F(NMETHOD_DEOPT, "nmethod CompiledMethod",                                                 \
	  "_deoptimize_offset _deopt_handler_begin _deopt_handler_offset")                         \
	F(NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset")                                       \
	F(NMETHOD_PCS, "nmethod", "_scopes_pcs_offset")                                            \
	F(NMETHOD_SCOPES, "nmethod CompiledMethod", "_scopes_data_offset _scopes_data_begin")      \
	F(PC_OFFSET, "PcDesc", "_pc_offset")                                                       \
	F(PC_SCOPE, "PcDesc", "_scope_decode_offset")                                              \
	F(METHOD_CONST, "Method", "_constMethod")                                                  \
	F(CONST_POOL, "ConstMethod", "_constants")                                                 \
	F(CONST_WORDS, "ConstMethod", "_constMethod_size")                                         \
	F(CONST_FLAGS, "ConstMethod", "_flags _flags._flags")                                      \
	F(CONST_CODE_SIZE, "ConstMethod", "_code_size")                                            \
	F(CONST_NAME, "ConstMethod", "_name_index")                                                \
	F(POOL_CLASS, "ConstantPool", "_pool_holder")                                              \
	F(POOL_CACHE, "ConstantPool", "_cache")                                                    \
	F(POOL_TAGS, "ConstantPool", "_tags")                                                      \
	F(POOL_LENGTH, "ConstantPool", "_length")                                                  \
	F(TAGS_DATA, "Array<u1>", "_data")                                                         \
	F(CLASS_NAME, "Klass", "_name")                                                            \
	F(CLASS_LOADER, "Klass InstanceKlass", "_class_loader_data")                               \
	F(SYMBOL_LENGTH, "Symbol", "_length")                                                      \
	F(SYMBOL_TEXT, "Symbol", "_body")

#define LB_JVM_OPTIONAL_FIELDS(F)                                                                  \
	F(ONLY_HEAP, "CodeCache", "_heap")                                                         \
	F(HEAPS, "CodeCache", "_heaps")                                                            \
	F(ARRAY_LENGTH, "GenericGrowableArray GrowableArrayBase", "_len")                          \
	F(ARRAY_ITEMS, "GrowableArray<int>", "_data")                                              \
	F(BLOB_RELOCATIONS_SIZE, "CodeBlob", "_relocation_size")                                   \
	F(BLOB_MUTABLE_DATA, "CodeBlob", "_mutable_data")                                          \
	F(NMETHOD_IMMUTABLE_DATA, "nmethod", "_immutable_data")                                    \
	F(NMETHOD_METADATA, "nmethod", "_metadata_offset")                                         \
	F(NMETHOD_DEPENDENCIES, "nmethod", "_dependencies_offset")                                 \
	F(NMETHOD_HANDLE_DEOPT, "nmethod CompiledMethod",                                          \
	  "_deoptimize_mh_offset _deopt_mh_handler_begin _deopt_mh_handler_offset")                \
	F(POOL_FILE, "ConstantPool", "_source_file_name_index")                                    \
	F(CLASS_FILE, "InstanceKlass", "_source_file_name_index")                                  \
	F(CLASS_MIRROR, "Klass", "_java_mirror")                                                   \
	F(SHARED_START, "MetaspaceObj", "_shared_metaspace_base")                                  \
	F(SHARED_END, "MetaspaceObj", "_shared_metaspace_top")                                     \
	F(COUNTERS, "PerfMemory", "_prologue")                                                     \
	F(JAVA_HEAP, "Universe", "_collectedHeap")                                                 \
	F(COLLECTIONS, "CollectedHeap", "_total_collections")                                      \
	F(IS_COLLECTING, "CollectedHeap", "_is_gc_active _is_stw_gc_active")                       \
	F(FIRST_THREAD, "Threads", "_thread_list")                                                 \
	F(THREAD_NEXT, "JavaThread", "_next")                                                      \
	F(THREAD_LIST, "ThreadsSMRSupport", "_java_thread_list")                                   \
	F(LIST_LENGTH, "ThreadsList", "_length")                                                   \
	F(LIST_THREADS, "ThreadsList", "_threads")                                                 \
	F(THREAD_STACK_END, "JavaThread Thread", "_stack_base")                                    \
	F(THREAD_STACK_SIZE, "JavaThread Thread", "_stack_size")                                   \
	F(THREAD_OS, "JavaThread Thread", "_osthread")                                             \
	F(THREAD_MONITOR, "JavaThread Thread", "_current_pending_monitor")                         \
	F(THREAD_OWNER_ID, "JavaThread", "_monitor_owner_id")                                      \
	F(THREAD_LOCKS, "JavaThread", "_lock_stack")                                               \
	F(THREAD_ANCHOR, "JavaThread", "_anchor")                                                  \
	F(ANCHOR_SP, "JavaFrameAnchor", "_last_Java_sp")                                           \
	F(ANCHOR_FP, "JavaFrameAnchor", "_last_Java_fp")                                           \
	F(LOCKS_TOP, "LockStack", "_top")                                                          \
	F(LOCKS_FIRST, "LockStack", "_base[0]")                                                    \
	F(OS_THREAD_ID, "OSThread", "_thread_id")                                                  \
	F(MONITOR_OWNER, "ObjectMonitor", "_owner")                                                \
	F(MONITOR_OBJECT, "ObjectMonitor", "_object")                                              \
	F(MONITOR_STACK_LOCK, "ObjectMonitor", "_stack_locker")

#define LB_JVM_FIELD_NAME(name, classes, fields) LB_JVM_##name,
enum lb_jvm_field {
	LB_JVM_REQUIRED_FIELDS(LB_JVM_FIELD_NAME)
	LB_JVM_OPTIONAL_FIELDS(LB_JVM_FIELD_NAME) LB_JVM_FIELD_COUNT
};

enum lb_jvm_type {
	LB_JVM_HEAP_BLOCK,
	LB_JVM_PC_DESC,
	LB_JVM_CONST_METHOD,
	LB_JVM_CONSTANT_POOL,
	LB_JVM_TYPE_COUNT
};

struct lb_jvm_layout {
	struct lb_jvm_place {
		uint64_t offset; /* of a static field, from the binary's bias */
		uint8_t width;	 /* 0 where this release lacks it */
	} fields[LB_JVM_FIELD_COUNT];
	uint32_t sizes[LB_JVM_TYPE_COUNT];
	unsigned version; /* 8 for 1.8 */
};

/* Also sets vm->version. */
enum lb_vm_status lb_jvm_read_layout(struct lb_vm *vm, struct lb_jvm_layout *layout);
