#include "languages/v8/instructions.h"

#define LONGEST_EPILOGUE 32

enum {
	RET = 0xc3,
	RET_AND_DROP = 0xc2,
	REX_B = 0x41,
	POP = 0x58,
	CALL = 0xe8,
	INDIRECT = 0xff
};

/*
 * After its frame has gone, a function drops its arguments:
 *
 *	cmp rcx, N; jg more; ret 8 * N; more: pop r10; lea rsp, [rsp + 8 * rcx]; push r10; ret
 *
 * The registers vary, and a function that cannot have more arguments has only the first ret.
 */
static struct lb_v8_return find_in_epilogue(const uint8_t *bytes, size_t pc)
{
	const struct lb_v8_return on_stack = {LB_V8_ON_STACK}, in_frame = {LB_V8_IN_FRAME};

	if (!pc)
		return on_stack;
	if (bytes[0] == RET || bytes[0] == RET_AND_DROP)
		return in_frame;
	for (size_t pop = 3; pop + 2 < LONGEST_EPILOGUE; pop++) {
		if (bytes[pop - 3] != RET_AND_DROP || bytes[pop] != REX_B ||
		    (bytes[pop + 1] & ~7) != POP)
			continue;

		const uint8_t *ret = memchr(bytes + pop, RET, LONGEST_EPILOGUE - pop);

		if (pc <= pop || bytes + pc == ret)
			return on_stack;
		if (ret && bytes + pc < ret)
			return (struct lb_v8_return){LB_V8_IN_REGISTER, 8 + bytes[pop + 1] % 8};
		break;
	}
	return in_frame;
}

struct lb_v8_return lb_v8_find_return(struct lb_vm *vm, const struct lb_v8_code *code, uint64_t pc)
{
	uint64_t offset = pc - code->start;
	uint8_t bytes[2 * LONGEST_EPILOGUE];

	if (code->frame_start != UINT32_MAX && offset <= code->frame_start + 1)
		return (struct lb_v8_return){LB_V8_ON_STACK, offset > code->frame_start ? 8 : 0};
	if (lb_memory_read(vm->memory, pc - LONGEST_EPILOGUE, bytes, sizeof(bytes)))
		for (size_t distance = 0; distance + 4 <= LONGEST_EPILOGUE; distance++) {
			const uint8_t *after = bytes + LONGEST_EPILOGUE - distance;

			if (lb_v8_leaves_frame(after - 4))
				return find_in_epilogue(after, distance);
		}
	return (struct lb_v8_return){LB_V8_IN_FRAME};
}

bool lb_v8_returns_to_interpreter(struct lb_vm *vm, uint64_t address)
{
	/* call rcx; mov r12, [rbp - 32] */
	static const uint8_t expected[] = {0xff, 0xd1, 0x4c, 0x8b, 0x65, 0xe0};
	struct lb_v8_process *process = vm->state;
	uint64_t *known = process->interpreter_returns;
	uint8_t bytes[sizeof(expected)];

	for (size_t i = 0; i < LB_COUNT(process->interpreter_returns); i++)
		if (address && known[i] == address)
			return true;
	if (!lb_memory_read(vm->memory, address - 2, bytes, sizeof(bytes)) ||
	    memcmp(bytes, expected, sizeof(bytes)))
		return false;
	known[process->interpreter_return_count++ % LB_COUNT(process->interpreter_returns)] =
		address;
	return true;
}

/* call rel32, or call by a register with no offset, or one of 8 or 32 bits. */
bool lb_v8_follows_call(struct lb_vm *vm, uint64_t address)
{
	uint8_t bytes[6];

	lb_memory_read(vm->memory, address - sizeof(bytes), bytes, sizeof(bytes));
	return bytes[1] == CALL || (bytes[4] == INDIRECT && bytes[5] >> 3 == 032) ||
	       (bytes[3] == INDIRECT && bytes[4] >> 3 == 012) ||
	       (bytes[0] == INDIRECT && bytes[1] >> 3 == 022);
}
