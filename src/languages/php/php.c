/*
 * PHP 8: recognises it, and names what walker.h has found.
 *
 * No symbol states the version, but the first extension in the registry is the core, which states
 * it with the number of its binary interface. That number changes whenever a layout does.
 */
#include <stdio.h>

#include "base/text.h"
#include "languages/php/walker.h"
#include "languages/walk/merge.h"

#define LOOP "execute_ex"
#define COLLECTOR "zend_gc_collect_cycles"
#define TABLE_BUCKETS 16
#define JIT_KEY 1

/* Offsets from each version's headers: two in zend_executor_globals, and three in zend_op_array. */
static const struct layout {
	uint32_t interface;
	uint16_t vm_stack_top, exception_op;
	uint8_t last, opcodes, filename;
} layouts[] = {
	{20200930, 456, 888, 68, 72, 144},  /* 8.0 */
	{20210902, 456, 888, 68, 72, 144},  /* 8.1 */
	{20220829, 456, 888, 80, 88, 152},  /* 8.2 */
	{20240924, 456, 960, 96, 104, 168}, /* 8.4 */
	{20250925, 480, 984, 96, 104, 168}, /* 8.5 */
};

/* The start of zend_module_entry. */
struct module {
	uint32_t size, interface;
	uint8_t is_debug, is_thread_safe;
	uint64_t unused[9];
	uint64_t version;
};

struct build {
	struct layout layout;
	uint64_t handler; /* the offset of one in the loop; 0 where they are functions instead */
};

struct state {
	struct lb_vm_symbol loop, cold_loop, collector;
};

static enum lb_vm_status prepare(struct lb_vm *vm)
{
	uint64_t registry = lb_vm_symbol(vm, "module_registry").address;
	uint64_t globals = lb_vm_symbol(vm, "executor_globals").address;
	struct build *build = vm->binary_state;
	struct module core;
	char version[sizeof(vm->version)];

	if (!registry)
		return LB_VM_UNSUPPORTED;

	uint64_t buckets = lb_memory_u64(vm->memory, registry + TABLE_BUCKETS);

	/* Until all extensions have started, the core has the engine's version: 4.2 in PHP 8.2. */
	if (!lb_memory_read(vm->memory, lb_memory_u64(vm->memory, buckets), &core, sizeof(core)) ||
	    !lb_memory_string(vm->memory, core.version, version, sizeof(version)) ||
	    strtoul(version, NULL, 10) < 5)
		return LB_VM_NOT_YET;
	snprintf(vm->version, sizeof(vm->version), "%.16s%s", version,
		 core.is_thread_safe ? " (thread-safe)"
		 : core.is_debug     ? " (debug)"
				     : "");
	for (size_t i = 0; i < LB_COUNT(layouts); i++)
		if (layouts[i].interface == core.interface)
			build->layout = layouts[i];
	if (vm->arch != LB_ARCH_X86_64 || !build->layout.interface || !globals ||
	    core.is_thread_safe || core.is_debug)
		return LB_VM_UNSUPPORTED;

	struct lb_vm_symbol loop = lb_vm_symbol(vm, LOOP);
	uint64_t handler = lb_memory_u64(vm->memory, globals + build->layout.exception_op);

	build->handler = lb_vm_symbol_holds(loop, handler) ? handler - loop.address : 0;
	return handler ? LB_VM_READY : LB_VM_NOT_YET;
}

/* It reads nothing, so it serves a process that has not begun to run, or has already ended. */
static enum lb_vm_status attach(struct lb_vm *vm)
{
	const struct layout *layout = &((struct build *)vm->binary_state)->layout;
	struct lb_php_entry *entry = (void *)vm->bpf_entry;

	*(struct state *)vm->state =
		(struct state){lb_vm_symbol(vm, LOOP), lb_vm_symbol(vm, LOOP ".cold*"),
			       lb_vm_symbol(vm, COLLECTOR)};
	*entry = (struct lb_php_entry){lb_vm_symbol(vm, "executor_globals").address +
					       layout->vm_stack_top,
				       layout->last, layout->opcodes, layout->filename};
	vm->bpf_entry_size = sizeof(*entry);
	return LB_VM_READY;
}

static bool is_loop(const struct lb_vm *vm, uint64_t address)
{
	const struct state *state = vm->state;

	return lb_vm_symbol_holds(state->loop, address) ||
	       lb_vm_symbol_holds(state->cold_loop, address);
}

/*
 * The loop jumps to opcache's compiled code, which runs in the loop's own machine frame. So it is
 * unwound as one of the loop's handlers would be. PCRE's code is not, but lies in private memory.
 */
static enum lb_vm_step step(struct lb_vm *vm, struct lb_vm_stack *stack,
			    struct lb_registers *registers, bool interrupted)
{
	const struct build *build = vm->binary_state;

	if (!stack->frames[stack->count - 1].is_shared || !build->handler)
		return LB_VM_NOT_MINE;
	lb_vm_add_frame(stack, stack->count - 1,
			lb_vm_recall(vm, JIT_KEY)
				?: lb_vm_remember(vm, JIT_KEY, "[php jit]", NULL, NULL, 0),
			0, LB_VM_REPLACES | LB_VM_PLUMBING);
	registers->pc = ((struct state *)vm->state)->loop.address + build->handler + 1;
	return LB_VM_JUMPED;
}

/* An anonymous class's name goes on after a NUL, with its place. That is cut off. */
static struct lb_vm_code *define(struct lb_vm *vm, uint64_t identity,
				 const struct lb_walk_parts *parts)
{
	char texts[LB_PHP_PARTS][PHP_MAX_TEXT + 1], function[sizeof(texts)];
	const char *name = texts[LB_PHP_NAME], *class = texts[LB_PHP_CLASS];

	if (parts->count != LB_PHP_PARTS)
		return NULL;
	for (size_t i = 0; i < LB_PHP_PARTS; i++)
		*(char *)mempcpy(texts[i], parts->at[i].bytes,
				 LB_MIN(parts->at[i].header.size, PHP_MAX_TEXT)) = 0;
	/* A closure's name has its class from 8.4, and before that its namespace a second time. */
	if (lb_starts_with(name, "{closure:"))
		class = "";
	else if (*class && strrchr(name, '\\'))
		name = strrchr(name, '\\') + 1;
	stpcpy(stpcpy(stpcpy(function, class), *class ? "::" : ""), *name ? name : "{main}");
	return lb_vm_remember(vm, identity, function, texts[LB_PHP_FILE], NULL, 0);
}

static const struct lb_walker walker = {
	php_step, php_describe, define, lb_walk_position_as_line, is_loop, .counts_loops = true};

static void merge(struct lb_vm *vm, struct lb_vm_stack *stack)
{
	lb_walk_merge(vm, stack, &walker, LB_LANGUAGE_PHP);
	/* A destructor that the collector has called is the program's own work. */
	for (size_t i = 0; i < stack->count && !is_loop(vm, stack->frames[i].address); i++)
		if (lb_vm_symbol_holds(((struct state *)vm->state)->collector,
				       stack->frames[i].address))
			stack->activity = LB_ACTIVITY_GC;
}

const struct lb_vm_reader lb_php_reader = {
	.name = "PHP",
	.language = LB_LANGUAGE_PHP,
	.markers = (const char *const[]){"zend_execute_ex", NULL},
	.symbols = (const char *const[]){"zend_execute_ex", "executor_globals", "module_registry",
					 LOOP, LOOP ".cold*", COLLECTOR, NULL},
	.binary_state_size = sizeof(struct build),
	.state_size = sizeof(struct state),
	.needs_bpf = true,
	.prepare = prepare,
	.attach = attach,
	.step = step,
	.merge = merge,
};
