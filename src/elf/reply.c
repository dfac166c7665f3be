#include "elf/reply.h"

#include "base/text.h"
#include "elf/unwind/go_rules.h"
#include "elf/unwind/shrink.h"

/* So that the size of a piece's range fits its field. */
#define MAX_REACH LB_GIB

_Static_assert(LB_MAX_SHOWN_NAME_SIZE <= LB_MAX_PIECE_BODY, "every name fits in a piece");

/* From an offset in the file to its link-time address. */
static bool translate(const struct lb_elf_file *file, struct lb_lookup *lookup)
{
	lb_vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD &&
		    lb_lookup_within(lookup, segment->p_offset, segment->p_filesz)) {
			lookup->address += segment->p_vaddr - segment->p_offset;
			lookup->below = LB_MIN(lookup->below, lookup->address);
			lookup->above = LB_MIN(lookup->above, UINT64_MAX - lookup->address);
			return true;
		}
	return false;
}

static const struct lb_symbol *find_symbol(const struct lb_parser *parser, struct lb_lookup *lookup)
{
	const struct lb_symbol *symbol = lb_symbol_table_look_up(&parser->symbols, lookup);
	uint64_t start = parser->unwind.uncovered.entry_code.address;
	struct lb_cfi_entry entry;

	if (symbol && !symbol->size_is_limit)
		return symbol;
	if (lb_unwind_table_find(&parser->unwind, lookup, &entry))
		start = entry.start;
	else if (!lb_uncovered_is_entry_code(&parser->unwind.uncovered, lookup))
		return symbol;
	if (symbol && symbol->start >= start)
		return symbol;
	/* A symbol that has no size borrows the extent that the unwinder knows for its code. */
	symbol = lb_symbol_table_at(&parser->symbols, start);
	return symbol && (!symbol->size || symbol->size_is_limit) ? symbol : NULL;
}

static struct lb_function find_function(const struct lb_parser *parser, struct lb_lookup *lookup)
{
	uint64_t offset = lookup->address;
	struct lb_cfi_entry entry;

	if (!translate(parser->file, lookup))
		return (struct lb_function){0};

	const struct lb_symbol *symbol = find_symbol(parser, lookup);
	struct lb_function function = {
		.bias = lookup->address - offset,
		.has_bias = true,
		.symbol = symbol ? symbol - parser->symbols.symbols.items + 1 : 0,
	};

	if (lb_unwind_table_find(&parser->unwind, lookup, &entry) &&
	    lookup->address - entry.start <= offset) {
		function.start = entry.start - function.bias;
		function.has_start = true;
	}
	return function;
}

static size_t put_name(const struct lb_parser *parser, struct lb_lookup *lookup, char *name)
{
	const struct lb_symbol *symbol =
		translate(parser->file, lookup) ? find_symbol(parser, lookup) : NULL;

	if (!symbol || !lb_symbol_table_copy_name(&parser->symbols, symbol, name))
		name[0] = '\0';
	return strlen(name) + 1;
}

/* It sets *row where the rule needs one. */
static struct lb_rule find_rule(struct lb_parser *parser, struct lb_lookup *lookup, bool in_call,
				struct lb_row *row, size_t *work)
{
	const struct lb_unwind_table *table = &parser->unwind;
	struct lb_cfi_entry entry;
	uint32_t frame_size;

	if (!table->uncovered.abi)
		return (struct lb_rule){.kind = LB_RULE_NONE};
	/* Before the table, where arm64's loader describes its _start as a leaf. */
	if (lb_uncovered_is_entry_code(&table->uncovered, lookup))
		return (struct lb_rule){.kind = LB_RULE_ROOT};
	if (lb_unwind_table_find(table, lookup, &entry) && lb_row_at(&entry, lookup, row, work))
		return lb_rule_from_row(table->uncovered.abi, row);
	if (!lb_go_frame_size(&parser->go_frames, lookup, &frame_size))
		return lb_uncovered_rule(&table->uncovered, lookup, in_call, row, work);

	const struct lb_symbol *symbol = find_symbol(parser, lookup);

	return lb_go_rule(symbol ? lb_symbol_table_name(&parser->symbols, symbol) : NULL,
			  frame_size);
}

static size_t put_rule(struct lb_parser *parser, struct lb_lookup *lookup, bool in_call,
		       struct lb_piece *reply, size_t *work)
{
	struct lb_row row;
	size_t row_size = 0;

	reply->rule = translate(parser->file, lookup)
			      ? find_rule(parser, lookup, in_call, &row, work)
			      : (struct lb_rule){.kind = LB_RULE_NONE};
	if (lb_rule_needs_row(&reply->rule)) {
		row_size = lb_row_write(&row, reply->row, sizeof(reply->row));
		if (!row_size) /* no compiler writes kilobytes of expressions */
			reply->rule.kind = LB_RULE_NO_RECORD;
	}
	return sizeof(reply->rule) + row_size;
}

static struct lb_rule infer_rule(struct lb_parser *parser, struct lb_lookup *lookup, bool in_call,
				 size_t *work)
{
	return translate(parser->file, lookup)
		       ? lb_uncovered_infer(&parser->unwind.uncovered, lookup, in_call, work)
		       : (struct lb_rule){.kind = LB_RULE_NONE};
}

static bool is_clone_tail(struct lb_parser *parser, struct lb_lookup *lookup, size_t *work)
{
	const struct lb_unwind_table *table = &parser->unwind;
	struct lb_cfi_entry next;
	struct lb_row row;

	lb_lookup_pin(lookup);
	if (!translate(parser->file, lookup))
		return false;
	if (lb_bare_code_ends_thread(&table->uncovered.bare_code, lookup->address,
				     LB_MAX_CLONE_TAIL))
		return true;
	return lb_cfi_find_next(&table->eh_frame, lookup->address, &next) &&
	       next.start - lookup->address <= LB_MAX_CLONE_TAIL &&
	       find_rule(parser, &(struct lb_lookup){next.start}, false, &row, work).kind ==
		       LB_RULE_ROOT;
}

static struct lb_binary_summary summarize(const struct lb_parser *parser)
{
	const struct lb_abi *abi = parser->unwind.uncovered.abi;
	struct lb_binary_summary summary = {
		.parser_memory = lb_parser_memory(parser),
		.named_symbols_size = parser->named_symbols.size,
		.layout_hash = lb_elf_layout_hash(parser->file),
		.arch = abi ? abi->arch : LB_ARCH_OTHER,
	};

	lb_copy_text(summary.build_id, sizeof(summary.build_id), parser->build_id);
	lb_copy_text(summary.left_out, sizeof(summary.left_out), parser->file->left_out ?: "");
	return summary;
}

static size_t put_named_symbols(const struct lb_parser *parser, uint64_t offset, uint8_t *body)
{
	const struct lb_buffer *all = &parser->named_symbols;
	size_t size = LB_MIN(lb_sub_or_zero(all->size, offset), LB_MAX_PIECE_BODY);

	if (size)
		memcpy(body, all->bytes + offset, size);
	return size;
}

size_t lb_parser_reply(struct lb_parser *parser, struct lb_piece_request request,
		       struct lb_piece *reply)
{
	struct lb_lookup lookup = {request.offset, LB_MIN(request.offset, MAX_REACH),
				   LB_MIN(UINT64_MAX - request.offset, MAX_REACH)};
	size_t work = 0;

	switch (request.kind) {
	case LB_PIECE_FUNCTION:
		reply->function = find_function(parser, &lookup);
		reply->body_size = sizeof(reply->function);
		break;
	case LB_PIECE_NAME:
		reply->body_size = put_name(parser, &lookup, reply->name);
		break;
	case LB_PIECE_RULE:
		reply->body_size = put_rule(parser, &lookup, request.in_call, reply, &work);
		break;
	case LB_PIECE_INFERRED_RULE:
		reply->rule = infer_rule(parser, &lookup, request.in_call, &work);
		reply->body_size = sizeof(reply->rule);
		break;
	case LB_PIECE_CLONE_TAIL:
		reply->is_clone_tail = is_clone_tail(parser, &lookup, &work);
		reply->body_size = sizeof(reply->is_clone_tail);
		break;
	case LB_PIECE_NAMED_SYMBOLS:
		reply->body_size = put_named_symbols(parser, request.offset, reply->named_symbols);
		break;
	default:
		reply->summary = summarize(parser);
		reply->body_size = sizeof(reply->summary);
	}
	reply->start = request.offset - lookup.below;
	reply->size = lookup.below + 1 + lookup.above;
	reply->work = LB_MIN(work / LB_PIECE_WORK_UNIT, UINT16_MAX);
	return LB_PIECE_HEADER_SIZE + reply->body_size;
}
