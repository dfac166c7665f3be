/* The part of parquet.h that turns a column's values into pages. */
#include <zstd.h>

#include "base/text.h"
#include "output/tables/encoding.h"
#include "output/tables/parquet.h"

#define PAGE_ENTRIES (256 * 1024)
#define ZSTD_LEVEL 1

enum page_type {
	DATA_PAGE = 0,
	DICTIONARY_PAGE = 2,
};

struct lb_error *lb_parquet_begin(struct lb_parquet_chunk *chunk,
				  const struct lb_parquet_file *file)
{
	chunk->column = &file->columns[file->next_column];
	chunk->depth = 1 + (chunk->column->group != NULL);
	chunk->rows = chunk->entries = chunk->nulls = chunk->raw_size = 0;
	chunk->least = INT64_MAX;
	chunk->most = INT64_MIN;
	lb_map_release(&chunk->index_of_key);
	lb_buffer_clear(&chunk->dictionary);
	lb_buffer_clear(&chunk->pages);
	if (!chunk->zstd)
		chunk->zstd = ZSTD_createCCtx();
	if (!chunk->values)
		chunk->values = malloc((PAGE_ENTRIES + LB_PARQUET_LONGEST_LIST) * sizeof(uint64_t));
	return chunk->zstd && chunk->values ? NULL : lb_error_no_memory();
}

static void end_run(struct lb_level_runs *runs)
{
	if (runs->count)
		lb_put_run(&runs->bytes, runs->level, runs->count, 1);
	runs->count = 0;
}

static inline void add_levels(struct lb_level_runs *runs, unsigned level, size_t count)
{
	if (level != runs->level)
		end_run(runs);
	runs->level = level;
	runs->count += count;
}

static void move_levels(struct lb_parquet_chunk *chunk, struct lb_level_runs *runs)
{
	end_run(runs);
	chunk->failed |= runs->bytes.failed;
	lb_buffer_put(&chunk->raw, &(uint32_t){runs->bytes.size}, sizeof(uint32_t));
	lb_buffer_put(&chunk->raw, runs->bytes.bytes, runs->bytes.size);
	lb_buffer_clear(&runs->bytes);
}

static void put_page(struct lb_parquet_chunk *chunk, struct lb_buffer *out, enum page_type type,
		     const struct lb_buffer *raw, size_t entries, enum lb_parquet_encoding encoding)
{
	size_t size = ZSTD_compressBound(raw->size), start = out->size;
	uint8_t *packed = lb_buffer_reserve(&chunk->packed, size);
	struct lb_thrift header = {out}, inner;

	if (packed && !raw->failed)
		size = ZSTD_compressCCtx(chunk->zstd, packed, size, raw->bytes, raw->size,
					 ZSTD_LEVEL);
	if (!packed || raw->failed || ZSTD_isError(size) || size > INT32_MAX ||
	    raw->size > INT32_MAX) {
		chunk->failed = true;
		return;
	}
	lb_thrift_i32(&header, 1, type);
	lb_thrift_i32(&header, 2, raw->size);
	lb_thrift_i32(&header, 3, size);
	inner = lb_thrift_struct(&header, type == DATA_PAGE ? 5 : 7);
	lb_thrift_i32(&inner, 1, entries);
	lb_thrift_i32(&inner, 2, encoding);
	if (type == DATA_PAGE) {
		lb_thrift_i32(&inner, 3, LB_PARQUET_RLE);
		lb_thrift_i32(&inner, 4, LB_PARQUET_RLE);
	}
	lb_thrift_end(&inner);
	lb_thrift_end(&header);
	chunk->raw_size += out->size - start + raw->size;
	lb_buffer_put(out, packed, size);
}

static enum lb_parquet_encoding put_values(struct lb_parquet_chunk *chunk)
{
	const uint64_t *values = chunk->values;
	size_t count = chunk->value_count;

	if (lb_parquet_is_text(chunk->column->type)) {
		lb_put_indexes(&chunk->raw, values, count, chunk->index_of_key.count);
		return LB_PARQUET_DICTIONARY;
	}
	if (chunk->column->type == LB_PARQUET_FLAG || !count) {
		lb_put_flags(&chunk->raw, values, count);
		return LB_PARQUET_PLAIN;
	}
	lb_put_deltas(&chunk->raw, values, count);
	return LB_PARQUET_DELTAS;
}

static void end_page(struct lb_parquet_chunk *chunk)
{
	lb_buffer_clear(&chunk->raw);
	if (chunk->column->type == LB_PARQUET_TEXTS)
		move_levels(chunk, &chunk->repetitions);
	move_levels(chunk, &chunk->definitions);

	enum lb_parquet_encoding encoding = put_values(chunk);

	put_page(chunk, &chunk->pages, DATA_PAGE, &chunk->raw, chunk->page_entries, encoding);
	chunk->entries += chunk->page_entries;
	chunk->page_entries = chunk->value_count = 0;
}

static inline void add_entries(struct lb_parquet_chunk *chunk, unsigned level, size_t rows,
			       size_t entries)
{
	add_levels(&chunk->definitions, level, entries);
	chunk->rows += rows;
	chunk->page_entries += entries;
	if (chunk->page_entries >= PAGE_ENTRIES)
		end_page(chunk);
}

void lb_parquet_put_null(struct lb_parquet_chunk *chunk, bool in_group, size_t count)
{
	if (chunk->column->type == LB_PARQUET_TEXTS)
		add_levels(&chunk->repetitions, 0, count);
	chunk->nulls += count;
	add_entries(chunk, in_group ? chunk->depth - 1 : 0, count, count);
}

void lb_parquet_put(struct lb_parquet_chunk *chunk, uint64_t value, size_t count)
{
	chunk->least = LB_MIN(chunk->least, (int64_t)value);
	chunk->most = LB_MAX(chunk->most, (int64_t)value);
	for (size_t part; count; count -= part) {
		uint64_t *to = chunk->values + chunk->value_count;

		part = LB_MIN(count, PAGE_ENTRIES - chunk->page_entries);
		for (size_t i = 0; i < part; i++)
			to[i] = value;
		chunk->value_count += part;
		add_entries(chunk, chunk->depth, part, part);
	}
}

void lb_parquet_put_text(struct lb_parquet_chunk *chunk, const char *text, size_t count)
{
	if (text)
		lb_parquet_put(chunk, lb_parquet_index(chunk, (uintptr_t)text, text), count);
	else
		lb_parquet_put_null(chunk, true, count);
}

void lb_parquet_put_list(struct lb_parquet_chunk *chunk, const uint64_t *indexes, size_t length)
{
	add_levels(&chunk->repetitions, 0, 1);
	if (length > 1)
		add_levels(&chunk->repetitions, 1, length - 1);
	memcpy(chunk->values + chunk->value_count, indexes, length * sizeof(*indexes));
	chunk->value_count += length;
	add_entries(chunk, chunk->depth + (length > 0), 1, length ?: 1);
}

static void put_valid_utf8(struct lb_buffer *out, const char *text)
{
	for (uint32_t code_point; *text;) {
		const char *end = text;

		for (size_t length = 1; *end && length; end += length)
			length = (uint8_t)*end < 0x80 ? 1 : lb_utf8_decode(end, &code_point);
		lb_buffer_put(out, text, end - text);
		if (*end)
			lb_buffer_put(out, "\uFFFD", 3);
		text = end + (*end != '\0');
	}
}

/* `order` is -1 to keep the least, and 1 for the greatest. */
static void keep_extreme(struct lb_parquet_chunk *chunk, struct lb_buffer *kept, int order,
			 const uint8_t *text, size_t size)
{
	size_t common = LB_MIN(size, kept->size);
	int found =
		(common ? memcmp(text, kept->bytes, common) : 0) ?: LB_COMPARE(size, kept->size);

	if (chunk->index_of_key.count > 1 && (order < 0 ? found >= 0 : found <= 0))
		return;
	lb_buffer_clear(kept);
	lb_buffer_put(kept, text, size);
	chunk->failed |= kept->failed;
}

uint32_t lb_parquet_index(struct lb_parquet_chunk *chunk, uint64_t key, const char *text)
{
	struct lb_buffer *dictionary = &chunk->dictionary;
	uint32_t known = lb_map_get(&chunk->index_of_key, key), size = 0;
	size_t start = dictionary->size + sizeof(size);

	if (known)
		return known - 1;
	lb_buffer_put(dictionary, &size, sizeof(size));
	put_valid_utf8(dictionary, text);
	if (dictionary->failed ||
	    !lb_map_put(&chunk->index_of_key, key, chunk->index_of_key.count + 1)) {
		chunk->failed = true;
		return 0;
	}
	size = dictionary->size - start;
	memcpy(dictionary->bytes + start - sizeof(size), &size, sizeof(size));
	if (chunk->column->type == LB_PARQUET_TEXT) {
		keep_extreme(chunk, &chunk->least_text, -1, dictionary->bytes + start, size);
		keep_extreme(chunk, &chunk->most_text, 1, dictionary->bytes + start, size);
	}
	return chunk->index_of_key.count - 1;
}

struct lb_error *lb_parquet_end(struct lb_parquet_chunk *chunk, struct lb_parquet_file *file)
{
	struct lb_buffer *first_page = &chunk->raw;

	if (chunk->page_entries)
		end_page(chunk);
	lb_buffer_clear(first_page);
	if (lb_parquet_is_text(chunk->column->type)) {
		/* Some readers cannot cope with an empty dictionary. */
		if (!chunk->index_of_key.count)
			lb_parquet_index(chunk, 0, "");
		put_page(chunk, first_page, DICTIONARY_PAGE, &chunk->dictionary,
			 chunk->index_of_key.count, LB_PARQUET_PLAIN);
	}
	if (chunk->failed)
		return lb_error_no_memory();
	LB_TRY(lb_parquet_append(file, first_page));

	uint64_t data = file->size;

	LB_TRY(lb_parquet_append(file, &chunk->pages));
	lb_parquet_describe(file, chunk, data - first_page->size, data);
	return NULL;
}

void lb_parquet_chunk_release(struct lb_parquet_chunk *chunk)
{
	struct lb_buffer *buffers[] = {
		&chunk->least_text,
		&chunk->most_text,
		&chunk->dictionary,
		&chunk->repetitions.bytes,
		&chunk->definitions.bytes,
		&chunk->raw,
		&chunk->packed,
		&chunk->pages,
	};

	for (size_t i = 0; i < LB_COUNT(buffers); i++)
		lb_buffer_release(buffers[i]);
	lb_map_release(&chunk->index_of_key);
	ZSTD_freeCCtx(chunk->zstd);
	free(chunk->values);
	*chunk = (struct lb_parquet_chunk){0};
}
