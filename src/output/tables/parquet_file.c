/* The part of parquet.h that lays out a file and describes it in the footer. */
#include "base/io/file.h"
#include "output/tables/encoding.h"
#include "output/tables/parquet.h"

#define MAGIC "PAR1"
#define MAGIC_SIZE 4
#define CODEC_ZSTD 6
#define LONGEST_STATISTIC 256

enum repetition {
	REQUIRED,
	OPTIONAL,
	REPEATED,
};

enum physical_type {
	BOOLEAN = 0,
	INT64 = 2,
	BYTE_ARRAY = 6,
};

enum converted_type {
	UTF8 = 0,
	LIST = 3,
	TIMESTAMP_MICROS = 10,
};

static enum physical_type physical_type(enum lb_parquet_type type)
{
	return lb_parquet_is_text(type) ? BYTE_ARRAY : type == LB_PARQUET_FLAG ? BOOLEAN : INT64;
}

struct lb_error *lb_parquet_append(struct lb_parquet_file *file, const struct lb_buffer *bytes)
{
	if (bytes->failed)
		return lb_error_no_memory();
	if ((!file->size && !lb_write_all(file->fd, MAGIC, MAGIC_SIZE)) ||
	    !lb_write_all(file->fd, bytes->bytes, bytes->size))
		return lb_error_os(errno, "cannot write %s", file->path);
	file->size = (file->size ?: MAGIC_SIZE) + bytes->size;
	return NULL;
}

static void put_path(struct lb_thrift *meta, const struct lb_parquet_column *column)
{
	const char *path[] = {column->group, column->name, "list", "element"};
	size_t first = !column->group, end = column->type == LB_PARQUET_TEXTS ? 4 : 2;

	lb_thrift_list(meta, 3, LB_THRIFT_BYTES, end - first);
	for (size_t i = first; i < end; i++) {
		lb_buffer_put_varint(meta->out, strlen(path[i]));
		lb_buffer_put(meta->out, path[i], strlen(path[i]));
	}
}

static void put_statistics(struct lb_thrift *meta, const struct lb_parquet_chunk *chunk)
{
	struct lb_thrift statistics = lb_thrift_struct(meta, 12);
	const struct lb_buffer *least = &chunk->least_text, *most = &chunk->most_text;
	enum physical_type type = physical_type(chunk->column->type);

	lb_thrift_i64(&statistics, 3, chunk->nulls);
	if (chunk->nulls < chunk->rows && type != BYTE_ARRAY) {
		lb_thrift_bytes(&statistics, 5, &chunk->most, type == INT64 ? 8 : 1);
		lb_thrift_bytes(&statistics, 6, &chunk->least, type == INT64 ? 8 : 1);
	} else if (chunk->nulls < chunk->rows &&
		   LB_MAX(least->size, most->size) <= LONGEST_STATISTIC) {
		lb_thrift_bytes(&statistics, 5, most->bytes, most->size);
		lb_thrift_bytes(&statistics, 6, least->bytes, least->size);
	}
	lb_thrift_end(&statistics);
}

void lb_parquet_describe(struct lb_parquet_file *file, const struct lb_parquet_chunk *chunk,
			 uint64_t start, uint64_t data)
{
	enum physical_type type = physical_type(chunk->column->type);
	struct lb_thrift group = {&file->groups}, column = {&file->groups}, meta;

	if (!file->next_column)
		lb_thrift_list(&group, 1, LB_THRIFT_STRUCT, file->column_count);
	lb_thrift_i64(&column, 2, 0);
	meta = lb_thrift_struct(&column, 3);
	lb_thrift_i32(&meta, 1, type);
	lb_thrift_list(&meta, 2, LB_THRIFT_I32, type == BOOLEAN ? 2 : 3);
	lb_buffer_put_varint(meta.out, lb_zigzag(LB_PARQUET_PLAIN));
	lb_buffer_put_varint(meta.out, lb_zigzag(LB_PARQUET_RLE));
	if (type != BOOLEAN)
		lb_buffer_put_varint(meta.out, lb_zigzag(type == INT64 ? LB_PARQUET_DELTAS
								       : LB_PARQUET_DICTIONARY));
	put_path(&meta, chunk->column);
	lb_thrift_i32(&meta, 4, CODEC_ZSTD);
	lb_thrift_i64(&meta, 5, chunk->entries);
	lb_thrift_i64(&meta, 6, chunk->raw_size);
	lb_thrift_i64(&meta, 7, file->size - start);
	lb_thrift_i64(&meta, 9, data);
	if (start < data)
		lb_thrift_i64(&meta, 11, start);
	if (chunk->column->type != LB_PARQUET_TEXTS)
		put_statistics(&meta, chunk);
	lb_thrift_end(&meta);
	lb_thrift_end(&column);
	file->group_bytes += chunk->raw_size;
	if (++file->next_column < file->column_count)
		return;
	group.last_field = 1;
	lb_thrift_i64(&group, 2, file->group_bytes);
	lb_thrift_i64(&group, 3, chunk->rows);
	lb_thrift_end(&group);
	file->rows += chunk->rows;
	file->group_count++;
	file->next_column = file->group_bytes = 0;
}

/* The schema is a tree, listed depth first. Each of the next three gives how many nodes it put. */
static size_t put_group(struct lb_buffer *out, const char *name, enum repetition repetition,
			size_t children, bool is_list)
{
	struct lb_thrift element = {out};

	lb_thrift_i32(&element, 3, repetition);
	lb_thrift_bytes(&element, 4, name, strlen(name));
	lb_thrift_i32(&element, 5, children);
	if (is_list)
		lb_thrift_i32(&element, 6, LIST);
	lb_thrift_end(&element);
	return 1;
}

static void put_microseconds_in_utc(struct lb_thrift *element)
{
	struct lb_thrift logical = lb_thrift_struct(element, 10);
	struct lb_thrift timestamp = lb_thrift_struct(&logical, 8), unit, microseconds;

	lb_thrift_field(&timestamp, 1, LB_THRIFT_TRUE);
	unit = lb_thrift_struct(&timestamp, 2);
	microseconds = lb_thrift_struct(&unit, 2);
	lb_thrift_end(&microseconds);
	lb_thrift_end(&unit);
	lb_thrift_end(&timestamp);
	lb_thrift_end(&logical);
}

static size_t put_column(struct lb_buffer *out, const struct lb_parquet_column *column)
{
	bool is_list = column->type == LB_PARQUET_TEXTS;
	const char *name = is_list ? "element" : column->name;
	struct lb_thrift element = {out};
	size_t count = 1;

	if (is_list) {
		count += put_group(out, column->name, OPTIONAL, 1, true);
		count += put_group(out, "list", REPEATED, 1, false);
	}
	lb_thrift_i32(&element, 1, physical_type(column->type));
	lb_thrift_i32(&element, 3, is_list ? REQUIRED : OPTIONAL);
	lb_thrift_bytes(&element, 4, name, strlen(name));
	if (lb_parquet_is_text(column->type))
		lb_thrift_i32(&element, 6, UTF8);
	if (column->type == LB_PARQUET_TIME) {
		lb_thrift_i32(&element, 6, TIMESTAMP_MICROS);
		put_microseconds_in_utc(&element);
	}
	lb_thrift_end(&element);
	return count;
}

static size_t put_columns(struct lb_buffer *out, const struct lb_parquet_file *file,
			  size_t *outermost)
{
	const struct lb_parquet_column *columns = file->columns;
	size_t count = 0;

	for (size_t i = 0; i < file->column_count; ++*outermost) {
		const char *group = columns[i].group;
		size_t end = i + 1;

		while (group && end < file->column_count && columns[end].group == group)
			end++;
		if (group)
			count += put_group(out, group, OPTIONAL, end - i, false);
		while (i < end)
			count += put_column(out, &columns[i++]);
	}
	return count;
}

/* Without this, readers do not trust the statistics. */
static void put_orders(struct lb_thrift *footer, size_t count)
{
	lb_thrift_list(footer, 7, LB_THRIFT_STRUCT, count);
	for (size_t i = 0; i < count; i++) {
		struct lb_thrift order = {footer->out}, by_type = lb_thrift_struct(&order, 1);

		lb_thrift_end(&by_type);
		lb_thrift_end(&order);
	}
}

struct lb_error *lb_parquet_finish(struct lb_parquet_file *file)
{
	static const char writer[] = "lookback version " LB_VERSION " (build lookback)";
	LB_CLEANUP(lb_buffer_release) struct lb_buffer out = {0}, schema = {0};
	struct lb_thrift footer = {&out};
	size_t outermost = 0, nodes = put_columns(&schema, file, &outermost);

	if (schema.failed || file->groups.failed)
		return lb_error_no_memory();
	lb_thrift_i32(&footer, 1, 1);
	lb_thrift_list(&footer, 2, LB_THRIFT_STRUCT, 1 + nodes);
	put_group(&out, "schema", REQUIRED, outermost, false);
	lb_buffer_put(&out, schema.bytes, schema.size);
	lb_thrift_i64(&footer, 3, file->rows);
	lb_thrift_list(&footer, 4, LB_THRIFT_STRUCT, file->group_count);
	lb_buffer_put(&out, file->groups.bytes, file->groups.size);
	lb_thrift_bytes(&footer, 6, writer, strlen(writer));
	put_orders(&footer, file->column_count);
	lb_thrift_end(&footer);
	lb_buffer_put(&out, &(uint32_t){out.size}, sizeof(uint32_t));
	lb_buffer_put(&out, MAGIC, MAGIC_SIZE);
	return lb_parquet_append(file, &out);
}

void lb_parquet_file_release(struct lb_parquet_file *file)
{
	lb_buffer_release(&file->groups);
}
