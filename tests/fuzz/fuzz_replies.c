/*
 * What a parser process says, as a bundle of pieces, as a perf map's entries and as clues to a
 * debug file. The first byte chooses the request, and the next eight are its offset.
 */
#include "binary/binary.h"
#include "binary/bundle.h"
#include "binary/debug_search.h"
#include "binary/jit_lines.h"
#include "binary/tables.h"
#include "fuzz.h"

static size_t size_of(const struct lb_piece *piece)
{
	return LB_PIECE_HEADER_SIZE + piece->body_size;
}

static size_t repeat(void *piece, struct lb_piece_request request, struct lb_piece *reply)
{
	if (request.kind == LB_PIECE_SUMMARY) {
		*reply = (struct lb_piece){.size = 1, .body_size = sizeof(reply->summary)};
		reply->summary = (struct lb_binary_summary){0};
	} else {
		memcpy(reply, piece, size_of(piece));
	}
	return size_of(reply);
}

static void use_rule(const struct lb_piece *piece)
{
	struct lb_row row;

	for (unsigned number = 0; number < LB_REGISTER_COUNT; number++)
		if (piece->rule.saved & LB_REGISTER_BIT(number))
			REQUIRE(lb_rule_slot(&piece->rule, number) <= 0);
	if (lb_rule_needs_row(&piece->rule))
		REQUIRE(lb_piece_row(piece, &row) && row.return_column < LB_REGISTER_COUNT);
}

/* What passes the check is used as the recorder would, from a table. */
static void use(void *bundle, enum lb_piece_kind kind, const struct lb_piece *piece)
{
	const struct lb_bundle *whole = bundle;
	LB_OWNED(lb_binary) binary = NULL;

	REQUIRE((const char *)piece + size_of(piece) <= (const char *)whole->words + whole->size);
	if (kind >= LB_PIECE_SUMMARY)
		return;
	REQUIRE_OK(lb_binary_new(
		&(struct lb_piece_source){repeat, free, fuzz_copy(piece, size_of(piece))},
		&binary));

	const struct lb_piece *kept =
		lb_binary_piece(binary, (struct lb_piece_request){piece->start, kind}, NULL);

	REQUIRE(kept && memcmp(kept, piece, size_of(piece)) == 0);
	if (kind == LB_PIECE_NAME)
		REQUIRE(strlen(kept->name) < kept->body_size);
	if (kind == LB_PIECE_FUNCTION)
		REQUIRE(lb_binary_function_start(binary, piece->start) <= piece->start);
	if (kind == LB_PIECE_RULE)
		use_rule(kept);
}

static void read_bundle(struct lb_cursor input)
{
	static struct lb_bundle bundle;
	struct lb_piece_request request = {.kind = lb_cursor_u8(&input) % (LB_PIECE_SUMMARY + 1)};

	request.offset = lb_cursor_u64(&input);
	bundle.size = LB_MIN(lb_cursor_left(&input), sizeof(bundle.words));
	fuzz_take(&input, bundle.words, bundle.size);
	lb_bundle_read(&bundle, request, use, &bundle);
}

static void read_jit_lines(const uint8_t *data, size_t size)
{
	LB_AUTOFREE struct lb_jit_lines *lines = fuzz_copy(data, size);
	struct lb_cursor entries = lb_jit_lines_open(lines, size);
	struct lb_jit_line line;

	REQUIRE(entries.failed || lines->carry.length < LB_MAX_LINE_SIZE);
	while (lb_jit_lines_next(&entries, &line))
		REQUIRE(line.first <= line.last && strlen(line.name) - 1 < LB_MAX_LINE_SIZE - 1);
}

static void read_clues(struct lb_cursor input)
{
	struct lb_debug_clues clues;

	fuzz_take(&input, &clues, sizeof(clues));
	if (lb_debug_clues_check(&clues))
		REQUIRE(!strpbrk(clues.build_id, "./") && !strchr(clues.link, '/') &&
			strlen(clues.build_id) < sizeof(clues.build_id));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_bundle(lb_cursor_over(data, size));
	read_jit_lines(data, size);
	read_clues(lb_cursor_over(data, size));
	return 0;
}
