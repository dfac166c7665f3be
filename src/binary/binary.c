#include "binary/binary.h"

#include "binary/tables.h"

#define SOURCE_FAILED "its parser gave no reply, or a damaged one"

static struct lb_error *fetch_named_symbols(struct lb_binary *binary)
{
	struct lb_buffer *symbols = &binary->named_symbols;
	struct lb_piece reply;

	while (symbols->size < binary->summary.named_symbols_size && !symbols->failed) {
		if (!lb_binary_ask(binary,
				   (struct lb_piece_request){symbols->size, LB_PIECE_NAMED_SYMBOLS},
				   &reply))
			return lb_error_new(SOURCE_FAILED);
		lb_buffer_put(symbols, reply.named_symbols, reply.body_size);
	}
	return symbols->failed ? lb_error_no_memory() : NULL;
}

struct lb_error *lb_binary_new(const struct lb_piece_source *source, struct lb_binary **result)
{
	LB_OWNED(lb_binary) binary = calloc(1, sizeof(*binary));
	struct lb_piece reply;

	if (!binary) {
		source->free(source->context);
		return lb_error_no_memory();
	}
	binary->source = *source;
	if (!lb_binary_ask(binary, (struct lb_piece_request){.kind = LB_PIECE_SUMMARY}, &reply))
		return lb_error_new(SOURCE_FAILED);
	binary->summary = reply.summary;
	LB_TRY(fetch_named_symbols(binary));
	*result = LB_STEAL(binary);
	return NULL;
}

void lb_binary_free(struct lb_binary *binary)
{
	if (!binary)
		return;
	for (size_t i = 0; i < LB_COUNT(binary->tables); i++)
		lb_piece_table_release(&binary->tables[i]);
	lb_buffer_release(&binary->named_symbols);
	binary->source.free(binary->source.context);
	free(binary);
}

const char *lb_binary_build_id(const struct lb_binary *binary)
{
	return binary->summary.build_id;
}

uint16_t lb_binary_layout_hash(const struct lb_binary *binary)
{
	return binary->summary.layout_hash;
}

const char *lb_binary_left_out(const struct lb_binary *binary)
{
	if (binary->source_failed)
		return SOURCE_FAILED;
	return binary->summary.left_out[0] ? binary->summary.left_out : NULL;
}

struct lb_cursor lb_binary_named_symbols(const struct lb_binary *binary)
{
	return lb_cursor_over(binary->named_symbols.bytes, binary->named_symbols.size);
}

size_t lb_binary_memory(const struct lb_binary *binary)
{
	size_t memory =
		sizeof(*binary) + binary->summary.parser_memory + binary->named_symbols.capacity;

	for (size_t i = 0; i < LB_COUNT(binary->tables); i++)
		memory += lb_piece_table_memory(&binary->tables[i]);
	return memory;
}

const char *lb_binary_name(struct lb_binary *binary, uint64_t offset)
{
	const struct lb_piece *piece =
		lb_binary_piece(binary, (struct lb_piece_request){offset, LB_PIECE_NAME}, NULL);

	return piece && piece->name[0] ? piece->name : NULL;
}

static inline const struct lb_function *function_at(struct lb_binary *binary, uint64_t offset)
{
	static const struct lb_function unknown;
	const struct lb_piece *piece =
		lb_binary_piece(binary, (struct lb_piece_request){offset, LB_PIECE_FUNCTION}, NULL);

	return piece ? &piece->function : &unknown;
}

uint64_t lb_binary_function_start(struct lb_binary *binary, uint64_t offset)
{
	const struct lb_function *function = function_at(binary, offset);

	return function->has_start ? function->start : offset;
}

uint64_t lb_binary_function_key(struct lb_binary *binary, uint64_t offset)
{
	const struct lb_function *function = function_at(binary, offset);

	if (function->symbol)
		return (uint64_t)function->symbol * 2 - 1;
	return (function->has_start ? function->start : offset) * 2;
}

bool lb_binary_address(struct lb_binary *binary, uint64_t offset, uint64_t *address)
{
	const struct lb_function *function = function_at(binary, offset);

	*address = offset + function->bias;
	return function->has_bias;
}
