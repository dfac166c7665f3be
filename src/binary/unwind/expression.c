/* The DWARF expressions that unwind tables use (DWARF 5, section 2.5), in bounded time. */
#include <dwarf.h>

#include "binary/unwind/walk.h"

#define MAX_DEPTH 32
#define MAX_STEPS 256 /* the longest in real use, the PLT's, takes 9 */

/* Every failure, of whatever kind, fails `code`. */
struct machine {
	struct lb_walk *walk;
	struct lb_cursor whole;
	struct lb_cursor code;
	size_t depth;
	uint64_t stack[MAX_DEPTH];
};

static uint64_t fail(struct machine *machine)
{
	lb_cursor_fail(&machine->code);
	return 0;
}

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == MAX_DEPTH)
		fail(machine);
	else
		machine->stack[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
	return machine->depth ? machine->stack[--machine->depth] : fail(machine);
}

static uint64_t pick(struct machine *machine, size_t below_top)
{
	return below_top < machine->depth ? machine->stack[machine->depth - 1 - below_top]
					  : fail(machine);
}

/* Moves the top of the stack under the next `count` values. */
static void sink(struct machine *machine, size_t count)
{
	uint64_t top = pick(machine, 0), *place;

	if (count >= machine->depth) {
		fail(machine);
		return;
	}
	place = &machine->stack[machine->depth - 1 - count];
	memmove(place + 1, place, count * sizeof(*place));
	*place = top;
}

static void jump_if(struct machine *machine, bool taken)
{
	int16_t distance = (int16_t)lb_cursor_u16(&machine->code);
	int64_t target = machine->code.next - machine->whole.next + distance;

	if (!taken || machine->code.failed)
		return;
	machine->code = machine->whole;
	lb_cursor_take(&machine->code, target);
}

static uint64_t register_plus_offset(struct machine *machine, uint64_t number)
{
	const struct lb_registers *registers = &machine->walk->registers;
	uint64_t offset = lb_read_sleb128(&machine->code);

	if (machine->walk->abi->arch == LB_ARCH_X86_64 && number == LB_X86_IP)
		return registers->pc + offset;
	return lb_register_known(registers, number) ? registers->values[number] + offset
						    : fail(machine);
}

static uint64_t load(struct machine *machine, unsigned size)
{
	uint64_t value;

	if (!size || size > 8 || !lb_walk_read(machine->walk, pop(machine), &value))
		return fail(machine);
	return value & UINT64_MAX >> (64 - 8 * size);
}

static uint64_t apply_binary(struct machine *machine, uint8_t opcode)
{
	uint64_t right = pop(machine), left = pop(machine);

	switch (opcode) {
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_shra:
		return (int64_t)left >> LB_MIN(right, 63);
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	case DW_OP_le:
		return (int64_t)left <= (int64_t)right;
	case DW_OP_gt:
		return (int64_t)left > (int64_t)right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	default:
		return fail(machine);
	}
}

/* For the operations that leave a value on the stack. */
static uint64_t compute(struct machine *machine, uint8_t opcode)
{
	struct lb_cursor *code = &machine->code;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return opcode - DW_OP_lit0;
	case DW_OP_const1u:
		return lb_cursor_u8(code);
	case DW_OP_const1s:
		return (int8_t)lb_cursor_u8(code);
	case DW_OP_const2u:
		return lb_cursor_u16(code);
	case DW_OP_const2s:
		return (int16_t)lb_cursor_u16(code);
	case DW_OP_const4u:
		return lb_cursor_u32(code);
	case DW_OP_const4s:
		return (int32_t)lb_cursor_u32(code);
	case DW_OP_const8u:
	case DW_OP_const8s:
		return lb_cursor_u64(code);
	case DW_OP_constu:
		return lb_cursor_varint(code);
	case DW_OP_consts:
		return lb_read_sleb128(code);
	case DW_OP_breg0 ... DW_OP_breg31:
		return register_plus_offset(machine, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return register_plus_offset(machine, lb_cursor_varint(code));
	case DW_OP_dup:
		return pick(machine, 0);
	case DW_OP_over:
		return pick(machine, 1);
	case DW_OP_pick:
		return pick(machine, lb_cursor_u8(code));
	case DW_OP_deref:
		return load(machine, 8);
	case DW_OP_deref_size:
		return load(machine, lb_cursor_u8(code));
	case DW_OP_neg:
		return -pop(machine);
	case DW_OP_not:
		return ~pop(machine);
	case DW_OP_plus_uconst:
		return pop(machine) + lb_cursor_varint(code);
	default:
		return apply_binary(machine, opcode);
	}
}

static void run_operation(struct machine *machine)
{
	uint8_t opcode = lb_cursor_u8(&machine->code);

	if (opcode == DW_OP_drop)
		pop(machine);
	else if (opcode == DW_OP_swap || opcode == DW_OP_rot)
		sink(machine, opcode == DW_OP_swap ? 1 : 2);
	else if (opcode == DW_OP_skip || opcode == DW_OP_bra)
		jump_if(machine, opcode == DW_OP_skip || pop(machine));
	else if (opcode != DW_OP_nop)
		push(machine, compute(machine, opcode));
}

bool lb_walk_evaluate(struct lb_walk *walk, const struct lb_place *place, const uint64_t *cfa,
		      uint64_t *result)
{
	struct lb_cursor code = lb_cursor_over(place->expression, place->expression_size);
	struct machine machine = {.walk = walk, .whole = code, .code = code};

	if (cfa)
		push(&machine, *cfa);
	for (unsigned steps = 0; lb_cursor_left(&machine.code); steps++, walk->work++) {
		if (steps == MAX_STEPS)
			return false;
		run_operation(&machine);
	}
	*result = pop(&machine);
	return !machine.code.failed;
}
