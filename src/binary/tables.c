#include "binary/tables.h"

#include "base/collections/search.h"
#include "base/shortage.h"

#define MAX_WORDS (256 * LB_KIB / sizeof(uint64_t))
#define FIRST_SLOTS 32
#define SLOTS_PER_PIECE 4

bool lb_binary_ask(struct lb_binary *binary, struct lb_piece_request request,
		   struct lb_piece *reply)
{
	if (binary->source_failed)
		return false;

	size_t size = binary->source.ask(binary->source.context, request, reply);

	if ((binary->is_late = size == LB_PIECE_IS_LATE))
		return false;
	binary->source_failed = !lb_piece_check(reply, size, request);
	return !binary->source_failed;
}

static size_t count_up_to(const struct lb_piece_table *table, uint64_t offset)
{
	return LB_COUNT_BEFORE(table->sorted.count, i,
			       lb_piece_at(table, table->sorted.items[i])->start <= offset);
}

bool lb_binary_lacks(const struct lb_binary *binary, struct lb_piece_request request)
{
	const struct lb_piece_table *table = &binary->tables[request.kind];
	size_t rank = count_up_to(table, request.offset);

	return !rank ||
	       !lb_piece_covers(lb_piece_at(table, table->sorted.items[rank - 1]), request.offset);
}

/* `rank` is its place among the sorted. Gives its position, or -1 without memory. */
static int insert(struct lb_piece_table *table, const struct lb_piece *piece, size_t rank)
{
	size_t size = LB_PIECE_HEADER_SIZE + piece->body_size;
	size_t words = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);

	if (table->words.count + words > MAX_WORDS)
		rank = table->words.count = table->sorted.count = table->cache.count = 0;

	size_t position = table->words.count, count = table->sorted.count;
	size_t slots = LB_MAX(FIRST_SLOTS, 2 * table->cache.count);

	/* The cache goes last: its new slots refer to position 0, where there must be a piece. */
	if (!lb_vector_reserve(&table->words, position + words) ||
	    !lb_vector_reserve(&table->sorted, count + 1) ||
	    (count * SLOTS_PER_PIECE >= table->cache.count &&
	     !lb_vector_extend(&table->cache, slots)))
		return -1;

	uint16_t *place = &table->sorted.items[rank];

	memcpy(&table->words.items[position], piece, size);
	memmove(place + 1, place, (count - rank) * sizeof(*place));
	*place = position;
	table->words.count += words;
	table->sorted.count++;
	return *place;
}

/* Not inlined: a piece that is already there would pay for its large frame. */
__attribute__((noinline)) static int
fetch(struct lb_binary *binary, struct lb_piece_request request, size_t rank, size_t *work)
{
	struct lb_piece reply;

	if (!lb_binary_ask(binary, request, &reply)) {
		if (!binary->is_late)
			lb_notice_failure(EBADMSG);
		return -1;
	}
	if (work)
		*work += (size_t)reply.work * LB_PIECE_WORK_UNIT;
	return insert(&binary->tables[request.kind], &reply, rank);
}

const struct lb_piece *lb_binary_search(struct lb_binary *binary, struct lb_piece_request request,
					size_t *work)
{
	struct lb_piece_table *table = &binary->tables[request.kind];
	size_t rank = count_up_to(table, request.offset);
	int position = rank ? table->sorted.items[rank - 1] : -1;

	if (position < 0 || !lb_piece_covers(lb_piece_at(table, position), request.offset))
		position = fetch(binary, request, rank, work);
	if (position < 0)
		return NULL;
	*lb_piece_slot(table, request) = position;
	return lb_piece_at(table, position);
}

size_t lb_piece_table_memory(const struct lb_piece_table *table)
{
	return table->words.capacity * sizeof(uint64_t) +
	       (table->sorted.capacity + table->cache.capacity) * sizeof(uint16_t);
}

void lb_piece_table_release(struct lb_piece_table *table)
{
	lb_vector_release(&table->cache);
	lb_vector_release(&table->words);
	lb_vector_release(&table->sorted);
}
