#include "languages/instance.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "languages/memory_backing.h"

#define MAX_SCRATCH (16 * LB_MIB)

struct lb_scratch {
	struct lb_scratch *next;
	max_align_t bytes[];
};

static struct lb_vm_instance *instance_of(const struct lb_vm *vm)
{
	return LB_CONTAINER_OF(vm, struct lb_vm_instance, vm);
}

static struct lb_vm_walk *walk_of(struct lb_vm_stack *stack)
{
	return LB_CONTAINER_OF(stack, struct lb_vm_walk, stack);
}

/* What a reader calls */

static struct lb_vm_symbol place(const struct lb_vm *vm, const struct lb_linked_symbol *symbol)
{
	if (!symbol)
		return (struct lb_vm_symbol){0};
	return (struct lb_vm_symbol){
		symbol->name, symbol->value + (symbol->is_offset ? 0 : vm->bias), symbol->size};
}

struct lb_vm_symbol lb_vm_symbol(const struct lb_vm *vm, const char *name)
{
	return place(vm, lb_vm_symbols_find(instance_of(vm)->binary->symbols, name));
}

struct lb_vm_symbol lb_vm_symbol_at(const struct lb_vm *vm, size_t index)
{
	const struct lb_vm_symbols *symbols = instance_of(vm)->binary->symbols;

	return place(vm, index < symbols->sorted.count ? &symbols->sorted.items[index] : NULL);
}

uint64_t lb_vm_clock(const struct lb_vm *vm)
{
	return instance_of(vm)->is_replayed ? vm->now : lb_now();
}

void *lb_vm_scratch(struct lb_vm *vm, size_t size)
{
	struct lb_vm_instance *instance = instance_of(vm);
	struct lb_scratch *scratch;

	if (size > MAX_SCRATCH || instance->scratch_size + size > MAX_SCRATCH ||
	    !(scratch = lb_watched(calloc(1, sizeof(*scratch) + size))))
		return NULL;
	scratch->next = instance->scratch;
	instance->scratch = scratch;
	instance->scratch_size += sizeof(*scratch) + size;
	return scratch->bytes;
}

void *lb_vm_copy(struct lb_vm *vm, uint64_t address, size_t size)
{
	void *copy = lb_vm_scratch(vm, size);

	return copy && lb_memory_read(vm->memory, address, copy, size) ? copy : NULL;
}

struct lb_vm_code *lb_vm_recall(struct lb_vm *vm, uint64_t key)
{
	return lb_code_cache_get(&instance_of(vm)->cache, key);
}

struct lb_vm_code *lb_vm_remember(struct lb_vm *vm, uint64_t key, const char *function,
				  const char *file, const void *data, size_t size)
{
	return lb_code_cache_put(&instance_of(vm)->cache, key,
				 &(struct lb_vm_code){function, file, size, (void *)data});
}

void lb_vm_forget(struct lb_vm *vm, uint64_t key)
{
	lb_code_cache_remove(&instance_of(vm)->cache, key);
}

pid_t lb_vm_own_tid(struct lb_vm_stack *stack)
{
	return walk_of(stack)->find_own_tid(walk_of(stack));
}

size_t lb_vm_frame_holding(const struct lb_vm_stack *stack, uint64_t address)
{
	const struct lb_machine_frame *frames = stack->frames;

	for (size_t i = 0; i + 1 < stack->count; i++)
		if (frames[i].sp && frames[i].sp <= address && address < frames[i + 1].sp)
			return i;
	return stack->count;
}

bool lb_vm_add_frame(struct lb_vm_stack *stack, size_t index, struct lb_vm_code *code,
		     uint32_t line, unsigned flags)
{
	struct lb_vm_walk *walk = walk_of(stack);

	walk->is_full |= walk->added_count == LB_COUNT(walk->added);
	if (!walk->is_full && index <= stack->count)
		walk->added[walk->added_count++] =
			(struct lb_added_frame){code, line, index, flags};
	return !walk->is_full;
}

/* What calls a reader */

static void free_scratch(struct lb_vm_instance *instance)
{
	for (struct lb_scratch *scratch; (scratch = instance->scratch); free(scratch))
		instance->scratch = scratch->next;
	instance->scratch_size = 0;
}

/* The last call may have been abandoned. */
static void begin_call(struct lb_vm_instance *instance)
{
	free_scratch(instance);
	lb_code_cache_begin_walk(&instance->cache);
	lb_memory_renew_allowance(instance->vm.memory);
}

static enum lb_vm_status fill_state(struct lb_vm_instance *instance, void **state, size_t size,
				    enum lb_vm_status (*fill)(struct lb_vm *vm))
{
	struct lb_vm *vm = &instance->vm;

	if (!*state && !(*state = lb_watched(malloc(size ?: 1))))
		return LB_VM_NOT_YET;
	memset(*state, 0, size);
	vm->binary_state = instance->binary->state;
	begin_call(instance);

	enum lb_vm_status status = fill ? fill(vm) : LB_VM_READY;

	free_scratch(instance);
	/* It came from the process, and goes into warnings. */
	vm->version[sizeof(vm->version) - 1] = '\0';
	for (char *each = vm->version; *each; each++)
		*each = isprint((uint8_t)*each) ? *each : '?';
	return status;
}

enum lb_vm_status lb_vm_attach(struct lb_vm_instance *instance)
{
	struct lb_vm_binary *binary = instance->binary;
	const struct lb_vm_reader *reader = binary->symbols->reader;
	struct lb_vm *vm = &instance->vm;

	if (!binary->is_prepared) {
		enum lb_vm_status status = fill_state(instance, &binary->state,
						      reader->binary_state_size, reader->prepare);

		if (status != LB_VM_READY)
			return status;
		memcpy(binary->version, vm->version, sizeof(vm->version));
		binary->is_prepared = true;
	}
	memcpy(vm->version, binary->version, sizeof(vm->version));
	memset(vm->bpf_entry, 0, sizeof(vm->bpf_entry));
	vm->bpf_entry_size = 0;
	return fill_state(instance, &vm->state, reader->state_size, reader->attach);
}

void lb_vm_observe(struct lb_vm_instance *instance)
{
	const struct lb_vm_reader *reader = instance->binary->symbols->reader;

	if (!reader->observe)
		return;
	begin_call(instance);
	reader->observe(&instance->vm);
	free_scratch(instance);
}

void lb_vm_instance_release(struct lb_vm_instance *instance)
{
	free_scratch(instance);
	lb_code_cache_release(&instance->cache);
	free(LB_STEAL(instance->vm.state));
}

void lb_vm_walk_begin(struct lb_vm_walk *walk)
{
	walk->added_count = 0;
	walk->is_full = false;
	begin_call(walk->instance);
}

enum lb_vm_step lb_vm_walk_step(struct lb_vm_walk *walk, struct lb_registers *registers,
				bool interrupted)
{
	struct lb_vm *vm = &walk->instance->vm;
	const struct lb_abi *abi = lb_abi_of(vm->arch);
	struct lb_registers caller = *registers;
	enum lb_vm_step step = walk->instance->binary->symbols->reader->step(vm, &walk->stack,
									     &caller, interrupted);

	free_scratch(walk->instance);
	if (step != LB_VM_STEPPED && step != LB_VM_JUMPED)
		return step;

	/* Only an innermost frame can be empty, with its caller in a register. */
	uint64_t lowest =
		lb_register_known(registers, abi->sp)
			? registers->values[abi->sp] + (!interrupted && step == LB_VM_STEPPED)
			: walk->stack.copy_start;

	if (!lb_register_known(&caller, abi->sp) || caller.values[abi->sp] < lowest) {
		walk->stack.end = LB_END_BAD_FRAME;
		return LB_VM_ENDED;
	}
	*registers = caller;
	return LB_VM_STEPPED;
}

/* They are nearly in order, and those of one index must keep theirs. */
static void sort_added(struct lb_vm_walk *walk)
{
	for (size_t i = 1; i < walk->added_count; i++) {
		struct lb_added_frame frame = walk->added[i];
		size_t at = i;

		for (; at && walk->added[at - 1].index > frame.index; at--)
			walk->added[at] = walk->added[at - 1];
		walk->added[at] = frame;
	}
}

void lb_vm_walk_merge(struct lb_vm_walk *walk)
{
	const struct lb_vm_reader *reader = walk->instance->binary->symbols->reader;

	/* The unwinder may have taken back frames that it had only guessed. */
	sort_added(walk);
	while (walk->added_count && walk->added[walk->added_count - 1].index >= walk->stack.count)
		walk->added_count--;
	if (reader->merge)
		reader->merge(&walk->instance->vm, &walk->stack);
	free_scratch(walk->instance);
	sort_added(walk);
	if (walk->is_full)
		walk->stack.end = LB_END_TOO_DEEP;
}
