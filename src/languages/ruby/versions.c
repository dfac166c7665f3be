/*
 * Ruby does not describe its own structures, so each minor version is a row here, from its headers.
 * Build options and patches can move them all the same. A row is therefore tried on the main
 * thread, and refused unless the pointers that it follows lead back to where they began.
 *
 * The collector's flag is behind a large structure that does change in patch releases. Its place is
 * taken from the few instructions of rb_during_gc(), which read nothing else.
 */
#include "languages/ruby/versions.h"

#include <stdio.h>

#include "base/text.h"
#include "languages/ruby/walker.h"

#define OUTER_FRAMES 4 /* one of which runs Ruby code, in a fiber too */

#define WITH_THREAD_SCHEDULER                                                                      \
	.frame_size = 56, .body_insns_info = 112, .thread_ec = 48, .thread_native = 40,            \
	.native_tid = 24, .native_condition = 40, .thread_unblock = 328, .ractor_running_ec = 384

static const struct lb_ruby_layout layouts[] = {
	{1, .frame_size = 64, .body_insns_info = 120, .thread_ec = 40, .native_tid = 88,
	 .native_condition = 120, .thread_unblock = 248, .ractor_running_ec = 520},
	{2, .frame_size = 64, .body_insns_info = 112, .thread_ec = 48, .thread_native = 40,
	 .native_tid = 16, .native_condition = 32, .thread_unblock = 200, .ractor_running_ec = 520},
	{3, WITH_THREAD_SCHEDULER, .singleton_flag = 0x1000},
	{4, WITH_THREAD_SCHEDULER, .singleton_flag = 0x2000},
};

/* Takes the operands of its instructions, whatever their registers. Gives the global that it reads.
 */
static uint64_t read_during_gc(struct lb_vm *vm, struct lb_ruby_layout *layout)
{
	struct lb_vm_symbol function = lb_vm_symbol(vm, "rb_during_gc");
	uint8_t code[64 + 8] = {0};
	size_t size = LB_MIN(function.size, 64);
	uint64_t global = 0;
	int32_t objspace = 0, operand;

	lb_memory_read(vm->memory, function.address, code, size);
	for (const uint8_t *at = code; at < code + size; at++) {
		bool is_load = at[0] == 0x48 && at[1] == 0x8b;
		bool is_lea = at[0] == 0x48 && at[1] == 0x8d;

		memcpy(&operand, at + 3, sizeof(operand));
		if (!global && (is_load || is_lea) && (at[2] & 0xc7) == 0x05) {
			at += 6;
			global = function.address + (at + 1 - code) + operand;
		} else if (global && !objspace && is_load && at[2] >> 6 == 2) {
			at += 6;
			objspace = operand;
		} else if (objspace && at[0] == 0x0f && at[1] == 0xb6 && at[2] >> 6 == 1 &&
			   (at[4] & 0xfe) == 0xc0 && (at[5] & 0xf8) == 0xe8 && at[6] < 8) {
			/* movzbl, and shr */
			layout->vm_objspace = objspace == (uint16_t)objspace ? objspace : 0;
			layout->objspace_flags = at[3];
			layout->during_gc_mask = 1 << at[6];
			break;
		}
	}
	return global;
}

/* `global` is the pointer to the VM, or the linker's pointer to that. */
static uint64_t find_main_thread(struct lb_memory *memory, uint64_t global)
{
	for (int i = 0; i < 2; i++) {
		global = lb_memory_u64(memory, global);

		uint64_t thread = lb_memory_u64(memory, global + RUBY_VM_MAIN_THREAD);

		if (global && lb_memory_u64(memory, thread + RUBY_THREAD_VM) == global)
			return thread;
	}
	return 0;
}

/* The outermost frames are the ones that stay put while they are read. */
static enum lb_vm_status try_frames(struct lb_vm *vm, struct lb_walk *walk)
{
	struct ruby_state *state = ruby_state(walk);
	uint64_t frame = state->end;

	for (int i = 0; i < OUTER_FRAMES && frame > state->innermost; i++) {
		frame -= ruby_layout(walk)->frame_size;

		uint64_t pc = lb_memory_u64(vm->memory, frame + RUBY_FRAME_PC);
		uint64_t iseq = lb_memory_u64(vm->memory, frame + RUBY_FRAME_ISEQ);

		if (!pc || !iseq)
			continue;
		if (!ruby_describe(walk, iseq) || walk->next.flags & LB_WALK_UNREAD ||
		    ruby_line(walk, pc) < 0 || state->info_count - 1 >= state->encoded_size)
			return LB_VM_UNSUPPORTED;
		return LB_VM_READY;
	}
	return LB_VM_NOT_YET;
}

static enum lb_vm_status try_layout(struct lb_vm *vm, const struct lb_ruby_layout *layout,
				    uint64_t thread)
{
	struct lb_memory *memory = vm->memory;
	struct lb_walk *walk = lb_vm_scratch(vm, sizeof(*walk));

	if (!walk)
		return LB_VM_NOT_YET;
	memcpy(walk->entry.data, layout, sizeof(*layout));
	walk->memory = memory;
	walk_start(walk);

	uint64_t ractor = lb_memory_u64(memory, thread + RUBY_THREAD_RACTOR);

	/* The ractor's main thread follows `running_ec`. */
	if (lb_memory_u64(memory, ractor + layout->ractor_running_ec + 8) != thread ||
	    !ruby_enter(walk, lb_memory_u64(memory, thread + layout->thread_ec)))
		return LB_VM_UNSUPPORTED;
	return try_frames(vm, walk);
}

enum lb_vm_status lb_ruby_find_layout(struct lb_vm *vm, struct lb_ruby_layout *layout)
{
	struct lb_memory *memory = vm->memory;
	uint64_t failures = lb_memory_failures(memory);
	char version[16];

	/* Until the loader has mapped a library's data, other bytes of its file are there. */
	if (!lb_memory_string(memory, lb_vm_symbol(vm, "ruby_version").address, version,
			      sizeof(version)) ||
	    !strchr(version, '.') || version[strspn(version, "0123456789.")])
		return LB_VM_NOT_YET;

	bool is_release =
		(int32_t)lb_memory_u32(memory, lb_vm_symbol(vm, "ruby_patchlevel").address) >= 0;
	size_t row = version[2] - '1';

	snprintf(vm->version, sizeof(vm->version), "%s%s", version, is_release ? "" : "dev");
	if (vm->arch != LB_ARCH_X86_64 || !is_release || !lb_starts_with(version, "3.") ||
	    row >= LB_COUNT(layouts) || version[3] != '.')
		return LB_VM_UNSUPPORTED;
	*layout = layouts[row];

	uint64_t global = read_during_gc(vm, layout);

	global = lb_vm_symbol(vm, "ruby_current_vm_ptr").address ?: global;
	/* That is set once the VM is complete. */
	if (!lb_memory_u64(memory, lb_vm_symbol(vm, "rb_argv0").address) ||
	    lb_memory_failures(memory) != failures)
		return LB_VM_NOT_YET;
	if (!global)
		return LB_VM_UNSUPPORTED;

	uint64_t thread = find_main_thread(memory, global);
	enum lb_vm_status status = thread ? try_layout(vm, layout, thread) : LB_VM_NOT_YET;

	if (status != LB_VM_UNSUPPORTED)
		return status;
	/* A refusal is for good, so it must not come of a fiber's switch, or of the process's end.
	 */
	lb_memory_refresh(memory);
	status = try_layout(vm, layout, thread);
	lb_memory_refresh(memory);
	return find_main_thread(memory, global) == thread ? status : LB_VM_NOT_YET;
}
