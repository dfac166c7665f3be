#include "base/collections/intern.h"

#include "base/collections/hash.h"
#include "base/shortage.h"

#define STRING_BLOCK_SIZE (16 * LB_KIB)
#define MAX_ID (UINT32_MAX / 4)

struct lb_intern_slot {
	uint32_t hash;
	lb_id id;
};

const uint64_t lb_zero_row[LB_ROW_MAX_SIZE / sizeof(uint64_t)];

/* Visits the slots that may hold `hash`. It ends on a free slot unless the body leaves first. */
#define PROBE(slot, index, hash)                                                                   \
	for ((slot) = &(index)->slots[(hash) & ((index)->capacity - 1)]; (slot)->id;               \
	     (slot) = &(index)->slots[((slot) - (index)->slots + 1) & ((index)->capacity - 1)])

static bool grow(struct lb_intern_index *index, size_t used)
{
	if (used >= MAX_ID)
		return false;

	struct lb_intern_index grown = {.capacity = LB_MAX(index->capacity * 2, 16)};

	grown.slots = lb_watched(calloc(grown.capacity, sizeof(*grown.slots)));
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < index->capacity; i++) {
		struct lb_intern_slot *slot;

		if (!index->slots[i].id)
			continue;
		PROBE(slot, &grown, index->slots[i].hash) {
		}
		*slot = index->slots[i];
	}
	free(index->slots);
	*index = grown;
	return true;
}

static inline bool make_room(struct lb_intern_index *index, size_t used)
{
	return used * 3 < index->capacity * 2 || grow(index, used);
}

static lb_id fail(bool *failed)
{
	*failed = true;
	return 0;
}

/* Inlined into its caller twice, so that stack nodes, the hot case, get fixed-size code. */
__attribute__((always_inline)) static inline lb_id add_row(struct lb_rows *rows, const void *row,
							   size_t size, uint32_t hash)
{
	struct lb_intern_slot *slot;

	if (memcmp(row, lb_zero_row, size) == 0)
		return 0;
	if (!make_room(&rows->index, rows->stored))
		return fail(&rows->failed);
	PROBE(slot, &rows->index, hash) {
		if (slot->hash == hash && memcmp(lb_rows_get(rows, slot->id), row, size) == 0)
			return slot->id;
	}
	if (rows->stored == rows->capacity &&
	    !lb_vector_grow(&rows->bytes, &rows->capacity, rows->stored + 1, size))
		return fail(&rows->failed);
	memcpy(rows->bytes + rows->stored * size, row, size);
	*slot = (struct lb_intern_slot){.hash = hash, .id = ++rows->stored};
	return slot->id;
}

lb_id lb_rows_add(struct lb_rows *rows, const void *row)
{
	uint64_t word;

	if (rows->row_size != sizeof(word))
		return add_row(rows, row, rows->row_size, lb_hash_bytes(row, rows->row_size));
	memcpy(&word, row, sizeof(word));
	return add_row(rows, &word, sizeof(word), lb_hash_u64(word));
}

void lb_rows_release(struct lb_rows *rows)
{
	free(rows->bytes);
	free(rows->index.slots);
	*rows = (struct lb_rows){.row_size = rows->row_size};
}

size_t lb_rows_memory(const struct lb_rows *rows)
{
	return rows->capacity * rows->row_size +
	       rows->index.capacity * sizeof(struct lb_intern_slot);
}

static struct lb_intern_slot *find_string(const struct lb_strings *strings, const char *text,
					  size_t length, uint32_t hash)
{
	struct lb_intern_slot *slot;

	PROBE(slot, &strings->index, hash) {
		if (slot->hash != hash)
			continue;

		const char *known = lb_strings_get(strings, slot->id);

		if (strncmp(known, text, length) == 0 && !known[length])
			break;
	}
	return slot;
}

static const char *store_string(struct lb_strings *strings, const char *text, size_t length)
{
	if (length >= strings->free_size) {
		size_t size = LB_MAX(length + 1, STRING_BLOCK_SIZE);
		char *block = lb_watched(malloc(size));

		if (!block || !lb_vector_push(&strings->blocks, block)) {
			free(block);
			return NULL;
		}
		strings->free_space = block;
		strings->free_size = size;
		strings->block_bytes += size;
	}

	char *copy = memcpy(strings->free_space, text, length);

	copy[length] = '\0';
	strings->free_space += length + 1;
	strings->free_size -= length + 1;
	return copy;
}

lb_id lb_strings_add(struct lb_strings *strings, const char *text, size_t length)
{
	length = length ? strnlen(text, length) : 0;
	if (!length)
		return 0;
	if (!make_room(&strings->index, strings->texts.count))
		return fail(&strings->failed);

	uint32_t hash = lb_hash_bytes(text, length);
	struct lb_intern_slot *slot = find_string(strings, text, length, hash);

	if (slot->id)
		return slot->id;

	const char *copy = store_string(strings, text, length);

	if (!copy || !lb_vector_push(&strings->texts, copy))
		return fail(&strings->failed);
	*slot = (struct lb_intern_slot){.hash = hash, .id = strings->texts.count};
	return slot->id;
}

lb_id lb_strings_find(const struct lb_strings *strings, const char *text)
{
	size_t length = strlen(text);

	if (!strings->texts.count)
		return 0;
	return find_string(strings, text, length, lb_hash_bytes(text, length))->id;
}

void lb_strings_release(struct lb_strings *strings)
{
	lb_vector_for_each(block, &strings->blocks)
		free(*block);
	lb_vector_release(&strings->blocks);
	lb_vector_release(&strings->texts);
	free(strings->index.slots);
	*strings = (struct lb_strings){0};
}

size_t lb_strings_memory(const struct lb_strings *strings)
{
	return strings->block_bytes + strings->texts.capacity * sizeof(char *) +
	       strings->index.capacity * sizeof(struct lb_intern_slot);
}
