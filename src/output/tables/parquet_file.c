/* The part of parquet.h that lays out a file and describes it in the footer. */
#include "base/io/file.h"
#include "output/tables/encoding.h"
#include "output/tables/parquet.h"

#define MAGIC "PAR1"
#define MAGIC_SIZE 4
#define CODEC_ZSTD 6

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

static struct lb_error *append(struct lb_parquet_file *file, const struct lb_buffer *bytes)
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
	const char *path[] = {column->within, column->name, "list", "element"};
	size_t first = !column->within, end = column->type == LB_PARQUET_TEXTS ? 4 : 2;

	lb_thrift_list(meta, 3, LB_THRIFT_BYTES, end - first);
	for (size_t i = first; i < end; i++) {
		lb_buffer_put_varint(meta->out, strlen(path[i]));
		lb_buffer_put(meta->out, path[i], strlen(path[i]));
	}
}

static void describe(struct lb_parquet_file *file, const struct lb_parquet_group *group,
		     size_t index, uint64_t base)
{
	const struct lb_parquet_summary *summary = &group->summaries.items[index];
	size_t statistics = index ? summary[-1].statistics_end : 0;
	enum physical_type type = physical_type(file->columns[index].type);
	struct lb_thrift column = {&file->groups}, meta;

	lb_thrift_i64(&column, 2, 0);
	meta = lb_thrift_struct(&column, 3);
	lb_thrift_i32(&meta, 1, type);
	lb_thrift_list(&meta, 2, LB_THRIFT_I32, type == BOOLEAN ? 2 : 3);
	lb_buffer_put_varint(meta.out, lb_zigzag(LB_PARQUET_PLAIN));
	lb_buffer_put_varint(meta.out, lb_zigzag(LB_PARQUET_RLE));
	if (type != BOOLEAN)
		lb_buffer_put_varint(meta.out, lb_zigzag(type == INT64 ? LB_PARQUET_DELTAS
								       : LB_PARQUET_DICTIONARY));
	put_path(&meta, &file->columns[index]);
	lb_thrift_i32(&meta, 4, CODEC_ZSTD);
	lb_thrift_i64(&meta, 5, summary->entries);
	lb_thrift_i64(&meta, 6, summary->raw_size);
	lb_thrift_i64(&meta, 7, summary->size);
	lb_thrift_i64(&meta, 9, base + summary->data);
	if (summary->start < summary->data)
		lb_thrift_i64(&meta, 11, base + summary->start);
	if (statistics < summary->statistics_end) {
		lb_thrift_field(&meta, 12, LB_THRIFT_STRUCT);
		lb_buffer_put(meta.out, group->statistics.bytes + statistics,
			      summary->statistics_end - statistics);
	}
	lb_thrift_end(&meta);
	lb_thrift_end(&column);
}

struct lb_error *lb_parquet_write(struct lb_parquet_file *file, struct lb_parquet_group *group)
{
	struct lb_thrift description = {&file->groups};
	uint64_t raw_size = 0;

	LB_TRY(append(file, &group->bytes));
	lb_thrift_list(&description, 1, LB_THRIFT_STRUCT, file->column_count);
	for (size_t i = 0; i < file->column_count; i++) {
		describe(file, group, i, file->size - group->bytes.size);
		raw_size += group->summaries.items[i].raw_size;
	}
	lb_thrift_i64(&description, 2, raw_size);
	lb_thrift_i64(&description, 3, group->rows);
	lb_thrift_end(&description);
	file->rows += group->rows;
	file->group_count++;
	lb_buffer_clear(&group->bytes);
	lb_buffer_clear(&group->statistics);
	group->summaries.count = 0;
	return NULL;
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
		const char *group = columns[i].within;
		size_t end = i + 1;

		while (group && end < file->column_count && columns[end].within == group)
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
	return append(file, &out);
}

void lb_parquet_file_release(struct lb_parquet_file *file)
{
	lb_buffer_release(&file->groups);
}
