#include "elf/unwind/cfi_rows.h"

#include <dwarf.h>

#define MAX_REMEMBERED 8 /* compilers nest one deep */
#define MAX_WORK (256 * LB_KIB)
#define OPERAND_BITS 0x3f

struct machine {
	const struct lb_cfi_entry *entry;
	struct lb_cursor code;
	struct lb_lookup *lookup;
	uint64_t location;
	bool has_passed; /* the location is above the address */
	size_t work;
	struct lb_row *row;
	struct lb_row initial;
	size_t remembered_count;
	struct lb_row remembered[MAX_REMEMBERED];
};

static void copy_row(struct machine *machine, struct lb_row *to, const struct lb_row *from)
{
	to->cfa = from->cfa;
	to->changed = from->changed;
	for (uint32_t left = from->changed; left; left &= left - 1)
		to->places[__builtin_ctz(left)] = from->places[__builtin_ctz(left)];
	machine->work += __builtin_popcount(from->changed);
}

/* No frame is found through a vector register, so their rules are dropped. */
static void set_place(struct machine *machine, uint64_t number, struct lb_place place)
{
	if (number >= LB_REGISTER_COUNT)
		return;
	machine->row->places[number] = place;
	if (place.kind == LB_PLACE_UNCHANGED)
		machine->row->changed &= ~LB_REGISTER_BIT(number);
	else
		machine->row->changed |= LB_REGISTER_BIT(number);
}

static void restore_place(struct machine *machine, uint64_t number)
{
	bool was_set = number < LB_REGISTER_COUNT && lb_row_kind(&machine->initial, number);

	set_place(machine, number,
		  was_set ? machine->initial.places[number] : (struct lb_place){0});
}

static int64_t scaled(const struct machine *machine, uint64_t factor)
{
	return (int64_t)(factor * (uint64_t)machine->entry->data_alignment);
}

static struct lb_place offset_place(const struct machine *machine, uint8_t kind, uint64_t factor)
{
	return (struct lb_place){.kind = kind, .offset = scaled(machine, factor)};
}

static uint8_t read_register(struct lb_cursor *code)
{
	uint64_t number = lb_cursor_varint(code);

	return LB_MIN(number, LB_REGISTER_COUNT);
}

static struct lb_place read_expression(struct lb_cursor *code, uint8_t kind)
{
	uint64_t size = lb_cursor_varint(code);

	return (struct lb_place){
		.kind = kind,
		.expression_size = size,
		.expression = lb_cursor_take(code, size),
	};
}

/* The operands that follow the register's number. */
static struct lb_place read_place(struct machine *machine, uint8_t opcode)
{
	struct lb_cursor *code = &machine->code;

	switch (opcode) {
	case DW_CFA_same_value:
		return (struct lb_place){.kind = LB_PLACE_UNCHANGED};
	case DW_CFA_undefined:
		return (struct lb_place){.kind = LB_PLACE_UNDEFINED};
	case DW_CFA_offset_extended:
		return offset_place(machine, LB_PLACE_AT_OFFSET, lb_cursor_varint(code));
	case DW_CFA_offset_extended_sf:
		return offset_place(machine, LB_PLACE_AT_OFFSET, lb_read_sleb128(code));
	case DW_CFA_GNU_negative_offset_extended:
		return offset_place(machine, LB_PLACE_AT_OFFSET, -lb_cursor_varint(code));
	case DW_CFA_val_offset:
		return offset_place(machine, LB_PLACE_IS_OFFSET, lb_cursor_varint(code));
	case DW_CFA_val_offset_sf:
		return offset_place(machine, LB_PLACE_IS_OFFSET, lb_read_sleb128(code));
	case DW_CFA_register:
		return (struct lb_place){.kind = LB_PLACE_REGISTER, .number = read_register(code)};
	case DW_CFA_expression:
		return read_expression(code, LB_PLACE_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return read_expression(code, LB_PLACE_IS_EXPRESSION);
	default:
		lb_cursor_fail(code);
		return (struct lb_place){0};
	}
}

static void define_cfa(struct machine *machine, uint8_t opcode)
{
	struct lb_cursor *code = &machine->code;
	struct lb_place *cfa = &machine->row->cfa;

	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf)
		cfa->kind = LB_PLACE_REGISTER;
	if (cfa->kind != LB_PLACE_REGISTER)
		lb_cursor_fail(code);
	if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf)
		cfa->number = read_register(code);
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		cfa->offset = (int64_t)lb_cursor_varint(code);
	else if (opcode != DW_CFA_def_cfa_register)
		cfa->offset = scaled(machine, lb_read_sleb128(code));
}

static void remember_row(struct machine *machine)
{
	if (machine->remembered_count == MAX_REMEMBERED)
		lb_cursor_fail(&machine->code);
	else
		copy_row(machine, &machine->remembered[machine->remembered_count++], machine->row);
}

static void recall_row(struct machine *machine)
{
	if (!machine->remembered_count)
		lb_cursor_fail(&machine->code);
	else
		copy_row(machine, machine->row, &machine->remembered[--machine->remembered_count]);
}

static void advance(struct machine *machine, uint64_t units)
{
	machine->location += units * machine->entry->code_alignment;
	machine->has_passed = !lb_lookup_reaches(machine->lookup, machine->location);
}

static void run_extended(struct machine *machine, uint8_t opcode)
{
	struct lb_cursor *code = &machine->code;
	uint64_t number;

	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* signatures are stripped from every address */
		break;
	case DW_CFA_advance_loc1:
		advance(machine, lb_cursor_u8(code));
		break;
	case DW_CFA_advance_loc2:
		advance(machine, lb_cursor_u16(code));
		break;
	case DW_CFA_advance_loc4:
		advance(machine, lb_cursor_u32(code));
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		define_cfa(machine, opcode);
		break;
	case DW_CFA_def_cfa_expression:
		machine->row->cfa = read_expression(code, LB_PLACE_IS_EXPRESSION);
		break;
	case DW_CFA_remember_state:
		remember_row(machine);
		break;
	case DW_CFA_restore_state:
		recall_row(machine);
		break;
	case DW_CFA_restore_extended:
		restore_place(machine, lb_cursor_varint(code));
		break;
	case DW_CFA_GNU_args_size:
		lb_cursor_varint(code);
		break;
	default:
		number = lb_cursor_varint(code);
		set_place(machine, number, read_place(machine, opcode));
	}
}

static void run_instruction(struct machine *machine)
{
	uint8_t opcode = lb_cursor_u8(&machine->code), operand = opcode & OPERAND_BITS;

	switch (opcode & ~OPERAND_BITS) {
	case DW_CFA_advance_loc:
		advance(machine, operand);
		break;
	case DW_CFA_offset:
		set_place(machine, operand, read_place(machine, DW_CFA_offset_extended));
		break;
	case DW_CFA_restore:
		restore_place(machine, operand);
		break;
	default:
		run_extended(machine, opcode);
	}
}

static bool run(struct machine *machine, struct lb_cursor code)
{
	machine->code = code;
	while (lb_cursor_left(&machine->code) && !machine->has_passed) {
		if (++machine->work > MAX_WORK)
			return false;
		run_instruction(machine);
	}
	return !machine->code.failed;
}

bool lb_row_at(const struct lb_cfi_entry *entry, struct lb_lookup *lookup, struct lb_row *row,
	       size_t *work)
{
	struct machine machine; /* not zeroed: that would take longer than most entries do */
	bool valid;

	machine.entry = entry;
	machine.lookup = lookup;
	machine.location = entry->start;
	machine.has_passed = !lb_lookup_reaches(lookup, entry->start);
	machine.work = 0;
	machine.row = row;
	machine.initial.changed = 0;
	machine.remembered_count = 0;
	row->cfa = (struct lb_place){0};
	row->changed = 0;
	row->return_column = entry->return_column;
	row->signal_frame = entry->signal_frame;

	valid = run(&machine, entry->initial_instructions);
	copy_row(&machine, &machine.initial, row);
	valid = valid && run(&machine, entry->instructions);
	*work += machine.work;
	return valid && row->cfa.kind != LB_PLACE_UNCHANGED &&
	       entry->return_column < LB_REGISTER_COUNT;
}
