#include "languages/hotspot/blobs.h"

#include "base/text.h"

#define FREE_SEGMENT 0xff
#define MAX_HOPS 1024
#define MAX_BLOB_SIZE (64 * LB_MIB)
#define MAX_FRAME_WORDS 65536
#define MAX_ROUTINES 1024
#define MAX_NAME 64
/* How far back a blob's start is sought in the cache, once the process has gone. */
#define MAX_SEARCHED_SEGMENTS 512

static bool read_heap(struct lb_vm *vm, uint64_t address, struct lb_jvm_heap *heap)
{
	uint64_t memory = address + lb_jvm_offset(vm, LB_JVM_HEAP_MEMORY);

	*heap = (struct lb_jvm_heap){
		lb_jvm_get(vm, memory, LB_JVM_SPACE_START),
		lb_jvm_get(vm, memory, LB_JVM_SPACE_END),
		lb_jvm_get(vm, address + lb_jvm_offset(vm, LB_JVM_HEAP_SEGMENT_MAP),
			   LB_JVM_SPACE_START),
		lb_jvm_get(vm, address, LB_JVM_HEAP_SEGMENT_SHIFT),
	};
	return heap->start && heap->start < heap->end && heap->segment_shift < 16;
}

bool lb_jvm_read_heaps(struct lb_vm *vm, struct lb_jvm *jvm)
{
	if (lb_jvm_has(vm, LB_JVM_ONLY_HEAP)) {
		jvm->heap_count = 1;
		return read_heap(vm, lb_jvm_get_static(vm, LB_JVM_ONLY_HEAP), jvm->heaps);
	}

	uint64_t array = lb_jvm_get_static(vm, LB_JVM_HEAPS);
	uint64_t items = lb_jvm_get(vm, array, LB_JVM_ARRAY_ITEMS);
	uint64_t count = lb_jvm_get(vm, array, LB_JVM_ARRAY_LENGTH);

	if (!count || count > LB_JVM_MAX_HEAPS)
		return false;
	jvm->heap_count = count;
	for (size_t i = 0; i < count; i++)
		if (!read_heap(vm, lb_memory_u64(vm->memory, items + 8 * i), &jvm->heaps[i]))
			return false;
	return true;
}

const struct lb_jvm_heap *lb_jvm_heap_at(const struct lb_jvm *jvm, uint64_t address)
{
	for (size_t i = 0; i < jvm->heap_count; i++)
		if (address >= jvm->heaps[i].start && address < jvm->heaps[i].end)
			return &jvm->heaps[i];
	return NULL;
}

static enum lb_jvm_blob_kind kind_of(const char *name)
{
	if (strcmp(name, "nmethod") == 0)
		return LB_JVM_COMPILED;
	if (strcmp(name, "native nmethod") == 0)
		return LB_JVM_NATIVE_WRAPPER;
	if (lb_starts_with(name, "StubRoutines"))
		return LB_JVM_ROUTINES;
	if (strcmp(name, "SafepointBlob") == 0)
		return LB_JVM_SAFEPOINT_STUB;
	if (strcmp(name, "DeoptimizationBlob") == 0 || strcmp(name, "UncommonTrapBlob") == 0)
		return LB_JVM_DEOPTIMIZER;
	if (strcmp(name, "vtable chunks") == 0 || strcmp(name, "InlineCacheBuffer") == 0)
		return LB_JVM_DISPATCHER;
	return lb_ends_with(name, " adapters") ? LB_JVM_ADAPTER : LB_JVM_RUNTIME_STUB;
}

static bool is_used(struct lb_vm *vm, uint64_t start)
{
	return lb_jvm_get(vm, start - lb_jvm_layout(vm)->sizes[LB_JVM_HEAP_BLOCK],
			  LB_JVM_BLOCK_IS_USED);
}

static uint64_t identity_of_method(struct lb_vm *vm, uint64_t start)
{
	return lb_jvm_get(vm, start, LB_JVM_NMETHOD_ID) ^
	       lb_jvm_get(vm, start, LB_JVM_NMETHOD_METHOD) << 24;
}

static void read_method_parts(struct lb_vm *vm, struct lb_jvm_blob *blob)
{
	uint64_t start = blob->start;

	blob->method = lb_jvm_get(vm, start, LB_JVM_NMETHOD_METHOD);
	blob->stubs = start + lb_jvm_get(vm, start, LB_JVM_NMETHOD_STUBS);
	blob->deopt_handlers[0] = lb_jvm_get_address(vm, start, LB_JVM_NMETHOD_DEOPT, start);
	blob->deopt_handlers[1] = lb_jvm_get_address(vm, start, LB_JVM_NMETHOD_HANDLE_DEOPT, start);
	blob->original_pc_offset = lb_jvm_get(vm, start, LB_JVM_NMETHOD_ORIGINAL_PC);
}

/* Only methods and the compilers' buffers are freed. A large cache keeps methods apart. */
static bool was_never_a_method(const struct lb_jvm *jvm, const struct lb_jvm_blob *blob)
{
	return blob->kind > LB_JVM_NATIVE_WRAPPER &&
	       (jvm->heap_count > 1 || blob->kind == LB_JVM_ROUTINES || blob->frame_size);
}

static struct lb_vm_code *read_blob(struct lb_vm *vm, uint64_t start,
				    const struct lb_vm_code *known)
{
	const struct lb_jvm *jvm = vm->state;
	uint64_t failures = lb_memory_failures(vm->memory), compiled_by = UINT64_MAX;
	uint64_t words = lb_jvm_get(vm, start, LB_JVM_BLOB_FRAME_SIZE);
	uint64_t identity = lb_jvm_get(vm, start, LB_JVM_BLOB_NAME);
	struct lb_jvm_blob blob = {
		.frame_size = words < MAX_FRAME_WORDS ? 8 * words : 0,
		.start = start,
		.code = lb_jvm_get_address(vm, start, LB_JVM_BLOB_CODE, start),
		.code_end = start + lb_jvm_get(vm, start, LB_JVM_BLOB_DATA),
	};
	char name[MAX_NAME];

	if (!is_used(vm, start) || blob.code <= start || blob.code > blob.code_end ||
	    blob.code_end - start > MAX_BLOB_SIZE ||
	    !lb_memory_string(vm->memory, identity, name, sizeof(name)))
		return NULL;
	blob.kind = kind_of(name);
	if (blob.kind <= LB_JVM_NATIVE_WRAPPER) {
		read_method_parts(vm, &blob);
		identity = identity_of_method(vm, start);
		compiled_by = lb_jvm_compiled_by(vm, lb_jvm_get(vm, start, LB_JVM_NMETHOD_ID));
		name[0] = '\0';
	}
	if (lb_memory_failures(vm->memory) != failures)
		return NULL;
	if (known)
		blob.lifetime = ((const struct lb_jvm_blob *)known->data)->lifetime;
	if (!lb_jvm_date(vm, &jvm->code, identity, &blob.lifetime))
		return NULL;
	if (was_never_a_method(jvm, &blob))
		blob.lifetime.since = 0;
	else if (blob.kind > LB_JVM_NATIVE_WRAPPER || !blob.method) /* a buffer, or a dead method */
		blob.lifetime.epoch = jvm->code.frees ? 0 : blob.lifetime.epoch;
	blob.lifetime.since = LB_MIN(blob.lifetime.since, compiled_by);
	return lb_vm_remember(vm, lb_jvm_key(LB_JVM_BLOB_KEY, start), name, LB_JVM_GLUE, &blob,
			      sizeof(blob));
}

struct lb_vm_code *lb_jvm_blob_starting(struct lb_vm *vm, uint64_t start)
{
	const struct lb_jvm *jvm = vm->state;
	struct lb_vm_code *code = lb_vm_recall(vm, lb_jvm_key(LB_JVM_BLOB_KEY, start));
	const struct lb_jvm_blob *blob = code ? code->data : NULL;

	if (!blob || !(lb_jvm_is_current(jvm, &jvm->code, &blob->lifetime) ||
		       (jvm->code.is_unreadable && was_never_a_method(jvm, blob))))
		code = read_blob(vm, start, code);
	blob = code ? code->data : NULL;
	return blob && blob->lifetime.since <= jvm->sample_time ? code : NULL;
}

/* Each byte of the map says how many segments to go back, until one is the block's first. */
static uint64_t find_start(struct lb_vm *vm, const struct lb_jvm_heap *heap, uint64_t pc)
{
	const struct lb_jvm *jvm = vm->state;
	uint64_t segment = (pc - heap->start) >> heap->segment_shift;
	uint64_t first = heap->start + lb_jvm_layout(vm)->sizes[LB_JVM_HEAP_BLOCK];
	uint8_t hop;

	for (unsigned i = 0; !jvm->code.is_unreadable && i < MAX_HOPS; i++, segment -= hop) {
		if (!lb_memory_read(vm->memory, heap->segment_map + segment, &hop, 1))
			break;
		if (hop == FREE_SEGMENT || hop > segment)
			return 0;
		if (!hop)
			return first + (segment << heap->segment_shift);
	}
	for (unsigned i = 0; i < MAX_SEARCHED_SEGMENTS && i <= segment; i++) {
		uint64_t start = first + ((segment - i) << heap->segment_shift);

		if (lb_vm_recall(vm, lb_jvm_key(LB_JVM_BLOB_KEY, start)))
			return start;
	}
	return 0;
}

struct lb_vm_code *lb_jvm_blob_holding(struct lb_vm *vm, uint64_t pc)
{
	const struct lb_jvm_heap *heap = lb_jvm_heap_at(vm->state, pc);
	uint64_t start = heap ? find_start(vm, heap, pc) : 0;
	struct lb_vm_code *code = start ? lb_jvm_blob_starting(vm, start) : NULL;
	const struct lb_jvm_blob *blob = code ? code->data : NULL;

	return blob && pc >= blob->code && pc < blob->code_end ? code : NULL;
}

bool lb_jvm_blob_is_alive(struct lb_vm *vm, const struct lb_jvm_blob *blob)
{
	lb_memory_refresh(vm->memory);
	return blob->method && is_used(vm, blob->start) &&
	       identity_of_method(vm, blob->start) == blob->lifetime.identity;
}

/*
 * The tables leave StubCodeDesc out. It has the next one, a group, a name, before 9 an index, and
 * the routine's two ends. Another layout would give no range that lies in the blob.
 */
static struct lb_vm_code *read_routine(struct lb_vm *vm, const struct lb_jvm_blob *blob,
				       uint64_t pc, uint64_t key)
{
	uint64_t list = lb_vm_symbol(vm, LB_JVM_STUB_LIST).address, words[6];
	const uint64_t *ends = words + (lb_jvm_layout(vm)->version < 9 ? 4 : 3);
	char name[MAX_NAME] = "";

	words[0] = list ? lb_memory_u64(vm->memory, list) : 0;
	for (unsigned i = 0; i < MAX_ROUTINES && words[0] && !name[0]; i++) {
		if (!lb_memory_read(vm->memory, words[0], words, sizeof(words)))
			return NULL;
		if (blob->code <= ends[0] && ends[0] <= pc && pc < ends[1] &&
		    ends[1] <= blob->code_end)
			lb_memory_string(vm->memory, words[2], name, sizeof(name));
	}
	return lb_vm_remember(vm, key, name, LB_JVM_INTRINSIC, name[0] ? ends : NULL,
			      2 * sizeof(*ends));
}

struct lb_vm_code *lb_jvm_routine(struct lb_vm *vm, struct lb_vm_code *blob, uint64_t pc)
{
	/* Routines are aligned, so that few share such a stretch. */
	uint64_t key = lb_jvm_key(LB_JVM_STUB_KEY, pc / 16);
	struct lb_vm_code *code = lb_vm_recall(vm, key) ?: read_routine(vm, blob->data, pc, key);
	const uint64_t *ends = code ? code->data : NULL;

	return ends && ends[0] <= pc && pc < ends[1] ? code : blob;
}
