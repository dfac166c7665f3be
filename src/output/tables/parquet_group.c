/* The part of parquet.h that turns a column's values into pages. */
#include <zstd.h>

#include "base/text.h"
#include "output/tables/encoding.h"
#include "output/tables/parquet.h"

#define PAGE_ENTRIES (128 * 1024)
#define ZSTD_LEVEL 1
#define LONGEST_STATISTIC 256

enum page_type {
	DATA_PAGE = 0,
	DICTIONARY_PAGE = 2,
};

struct lb_error *lb_parquet_begin(struct lb_parquet_group *group,
				  const struct lb_parquet_column *column)
{
	group->column = column;
	group->depth = 1 + (group->column->within != NULL);
	group->rows = group->entries = group->nulls = group->raw_size = group->words = 0;
	group->least = INT64_MAX;
	group->most = INT64_MIN;
	lb_map_release(&group->index_of_key);
	lb_buffer_clear(&group->dictionary);
	lb_buffer_clear(&group->pages);
	if (!group->zstd)
		group->zstd = ZSTD_createCCtx();
	if (!group->values)
		group->values = malloc((PAGE_ENTRIES + LB_PARQUET_LONGEST_LIST) * sizeof(uint64_t));
	return group->zstd && group->values ? NULL : lb_error_no_memory();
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

static void move_levels(struct lb_parquet_group *group, struct lb_level_runs *runs)
{
	end_run(runs);
	group->failed |= runs->bytes.failed;
	lb_buffer_put(&group->raw, &(uint32_t){runs->bytes.size}, sizeof(uint32_t));
	lb_buffer_put(&group->raw, runs->bytes.bytes, runs->bytes.size);
	lb_buffer_clear(&runs->bytes);
}

static void put_page(struct lb_parquet_group *group, struct lb_buffer *out, enum page_type type,
		     const struct lb_buffer *raw, size_t entries, enum lb_parquet_encoding encoding)
{
	size_t size = ZSTD_compressBound(raw->size), start = out->size;
	uint8_t *packed = lb_buffer_reserve(&group->packed, size);
	struct lb_thrift header = {out}, inner;

	if (packed && !raw->failed)
		size = ZSTD_compressCCtx(group->zstd, packed, size, raw->bytes, raw->size,
					 ZSTD_LEVEL);
	if (!packed || raw->failed || ZSTD_isError(size) || size > INT32_MAX ||
	    raw->size > INT32_MAX) {
		group->failed = true;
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
	group->raw_size += out->size - start + raw->size;
	lb_buffer_put(out, packed, size);
}

static enum lb_parquet_encoding put_values(struct lb_parquet_group *group)
{
	const uint64_t *values = group->values;
	size_t count = group->value_count;

	if (lb_parquet_is_text(group->column->type)) {
		lb_put_indexes(&group->raw, values, count, group->words);
		return LB_PARQUET_DICTIONARY;
	}
	if (group->column->type == LB_PARQUET_FLAG || !count) {
		lb_put_flags(&group->raw, values, count);
		return LB_PARQUET_PLAIN;
	}
	lb_put_deltas(&group->raw, values, count);
	return LB_PARQUET_DELTAS;
}

static void end_page(struct lb_parquet_group *group)
{
	lb_buffer_clear(&group->raw);
	if (group->column->type == LB_PARQUET_TEXTS)
		move_levels(group, &group->repetitions);
	move_levels(group, &group->definitions);

	enum lb_parquet_encoding encoding = put_values(group);

	put_page(group, &group->pages, DATA_PAGE, &group->raw, group->page_entries, encoding);
	group->entries += group->page_entries;
	group->page_entries = group->value_count = 0;
}

static inline void add_entries(struct lb_parquet_group *group, unsigned level, size_t rows,
			       size_t entries)
{
	add_levels(&group->definitions, level, entries);
	group->rows += rows;
	group->page_entries += entries;
	if (group->page_entries >= PAGE_ENTRIES)
		end_page(group);
}

void lb_parquet_put_null(struct lb_parquet_group *group, bool in_struct, size_t count)
{
	if (group->column->type == LB_PARQUET_TEXTS)
		add_levels(&group->repetitions, 0, count);
	group->nulls += count;
	add_entries(group, in_struct ? group->depth - 1 : 0, count, count);
}

void lb_parquet_put(struct lb_parquet_group *group, uint64_t value, size_t count)
{
	group->least = LB_MIN(group->least, (int64_t)value);
	group->most = LB_MAX(group->most, (int64_t)value);
	for (size_t part; count; count -= part) {
		uint64_t *to = group->values + group->value_count;

		part = LB_MIN(count, PAGE_ENTRIES - group->page_entries);
		for (size_t i = 0; i < part; i++)
			to[i] = value;
		group->value_count += part;
		add_entries(group, group->depth, part, part);
	}
}

void lb_parquet_put_each(struct lb_parquet_group *group, const uint64_t *values, size_t count)
{
	int64_t least = group->least, most = group->most;

	for (size_t part; count; count -= part, values += part) {
		uint64_t *to = group->values + group->value_count;

		part = LB_MIN(count, PAGE_ENTRIES - group->page_entries);
		for (size_t i = 0; i < part; i++) {
			least = LB_MIN(least, (int64_t)values[i]);
			most = LB_MAX(most, (int64_t)values[i]);
			to[i] = values[i];
		}
		group->value_count += part;
		add_entries(group, group->depth, part, part);
	}
	group->least = least;
	group->most = most;
}

void lb_parquet_put_text(struct lb_parquet_group *group, const char *text)
{
	if (text)
		lb_parquet_put(group, lb_parquet_index(group, (uintptr_t)text, text), 1);
	else
		lb_parquet_put_null(group, true, 1);
}

void lb_parquet_put_list(struct lb_parquet_group *group, const uint64_t *indexes, size_t length)
{
	add_levels(&group->repetitions, 0, 1);
	if (length > 1)
		add_levels(&group->repetitions, 1, length - 1);
	memcpy(group->values + group->value_count, indexes, length * sizeof(*indexes));
	group->value_count += length;
	add_entries(group, group->depth + (length > 0), 1, length ?: 1);
}

static void put_valid_utf8(struct lb_buffer *out, const char *text)
{
	size_t size = strlen(text), checked = 0;
	uint64_t bits = 0;

	for (uint64_t word; checked + sizeof(word) <= size; checked += sizeof(word), bits |= word)
		memcpy(&word, text + checked, sizeof(word));
	if (!(bits & 0x8080808080808080)) {
		lb_buffer_put(out, text, checked);
		text += checked;
	}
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
static void keep_extreme(struct lb_parquet_group *group, struct lb_buffer *kept, int order,
			 const uint8_t *text, size_t size)
{
	size_t common = LB_MIN(size, kept->size);
	int found =
		(common ? memcmp(text, kept->bytes, common) : 0) ?: LB_COMPARE(size, kept->size);

	if (group->index_of_key.count > 1 && (order < 0 ? found >= 0 : found <= 0))
		return;
	lb_buffer_clear(kept);
	lb_buffer_put(kept, text, size);
	group->failed |= kept->failed;
}

uint32_t lb_parquet_add_word(struct lb_parquet_group *group, const char *text)
{
	struct lb_buffer *dictionary = &group->dictionary;
	uint32_t size = 0;
	size_t start = dictionary->size + sizeof(size);

	lb_buffer_put(dictionary, &size, sizeof(size));
	put_valid_utf8(dictionary, text);
	size = dictionary->size - start;
	if (!dictionary->failed)
		memcpy(dictionary->bytes + start - sizeof(size), &size, sizeof(size));
	return group->words++;
}

uint32_t lb_parquet_index(struct lb_parquet_group *group, uint64_t key, const char *text)
{
	const struct lb_buffer *dictionary = &group->dictionary;
	uint32_t known = lb_map_get(&group->index_of_key, key);
	size_t start = dictionary->size + sizeof(uint32_t);

	if (known)
		return known - 1;
	lb_parquet_add_word(group, text);
	if (dictionary->failed || !lb_map_put(&group->index_of_key, key, group->words)) {
		group->failed = true;
		return 0;
	}
	keep_extreme(group, &group->least_text, -1, dictionary->bytes + start,
		     dictionary->size - start);
	keep_extreme(group, &group->most_text, 1, dictionary->bytes + start,
		     dictionary->size - start);
	return group->words - 1;
}

static void put_statistics(struct lb_parquet_group *group)
{
	struct lb_thrift statistics = {&group->statistics};
	const struct lb_buffer *least = &group->least_text, *most = &group->most_text;
	enum lb_parquet_type type = group->column->type;

	lb_thrift_i64(&statistics, 3, group->nulls);
	if (group->nulls < group->rows && type != LB_PARQUET_TEXT) {
		lb_thrift_bytes(&statistics, 5, &group->most, type == LB_PARQUET_FLAG ? 1 : 8);
		lb_thrift_bytes(&statistics, 6, &group->least, type == LB_PARQUET_FLAG ? 1 : 8);
	} else if (group->index_of_key.count &&
		   LB_MAX(least->size, most->size) <= LONGEST_STATISTIC) {
		lb_thrift_bytes(&statistics, 5, most->bytes, most->size);
		lb_thrift_bytes(&statistics, 6, least->bytes, least->size);
	}
	lb_thrift_end(&statistics);
}

struct lb_error *lb_parquet_end(struct lb_parquet_group *group)
{
	struct lb_buffer *out = &group->bytes;
	uint64_t start = out->size;

	if (group->page_entries)
		end_page(group);
	if (lb_parquet_is_text(group->column->type)) {
		/* Some readers cannot cope with an empty dictionary. */
		if (!group->words)
			lb_parquet_add_word(group, "");
		put_page(group, out, DICTIONARY_PAGE, &group->dictionary, group->words,
			 LB_PARQUET_PLAIN);
	}
	if (group->column->type != LB_PARQUET_TEXTS)
		put_statistics(group);

	struct lb_parquet_summary summary = {
		start,		 out->size,	 out->size - start + group->pages.size,
		group->raw_size, group->entries, group->statistics.size};

	lb_buffer_put(out, group->pages.bytes, group->pages.size);
	if (group->failed || group->pages.failed || out->failed || group->statistics.failed ||
	    !lb_vector_push(&group->summaries, summary))
		return lb_error_no_memory();
	return NULL;
}

void lb_parquet_group_release(struct lb_parquet_group *group)
{
	struct lb_buffer *buffers[] = {
		&group->bytes,
		&group->statistics,
		&group->least_text,
		&group->most_text,
		&group->dictionary,
		&group->repetitions.bytes,
		&group->definitions.bytes,
		&group->raw,
		&group->packed,
		&group->pages,
	};

	for (size_t i = 0; i < LB_COUNT(buffers); i++)
		lb_buffer_release(buffers[i]);
	lb_vector_release(&group->summaries);
	lb_map_release(&group->index_of_key);
	ZSTD_freeCCtx(group->zstd);
	free(group->values);
	*group = (struct lb_parquet_group){0};
}
