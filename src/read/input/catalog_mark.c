#include "read/input/catalog_mark.h"

#include "base/cleanup.h"

struct lb_catalog_mark lb_catalog_mark(const struct lb_catalog *catalog)
{
	struct lb_catalog_mark mark = {.strings = catalog->strings};

	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++)
		mark.counts[table] = lb_catalog_count(catalog, table);
	return mark;
}

static void rewind_rows(struct lb_rows *rows, size_t count)
{
	struct lb_rows kept = {rows->row_size};

	for (lb_id id = 1; id < count; id++)
		lb_rows_add(&kept, lb_rows_get(rows, id));
	if (kept.failed) {
		lb_rows_release(&kept);
		rows->failed = true;
		return;
	}
	lb_rows_release(rows);
	*rows = kept;
}

/* Strings must not move, so a copy of those that stay serves only to make their index. */
static void rewind_strings(struct lb_strings *strings, const struct lb_strings *then)
{
	LB_CLEANUP(lb_strings_release) struct lb_strings copy = {0};
	struct lb_intern_index larger = strings->index;

	for (size_t i = 0; i < then->texts.count; i++)
		lb_strings_add(&copy, strings->texts.items[i], strlen(strings->texts.items[i]));
	if (copy.failed) {
		strings->failed = true;
		return;
	}
	strings->index = copy.index;
	copy.index = larger;
	while (strings->blocks.count > then->blocks.count)
		free(strings->blocks.items[--strings->blocks.count]);
	strings->texts.count = then->texts.count;
	strings->free_space = then->free_space;
	strings->free_size = then->free_size;
	strings->block_bytes = then->block_bytes;
}

struct lb_error *lb_catalog_rewind(struct lb_catalog *catalog, const struct lb_catalog_mark *mark,
				   enum lb_table only)
{
	LB_TRY(lb_catalog_check(catalog));
	for (enum lb_table table = 0; table < LB_TABLE_COUNT; table++) {
		if ((only != LB_TABLE_COUNT && only != table) ||
		    lb_catalog_count(catalog, table) == mark->counts[table])
			continue;
		if (table == LB_TABLE_STRING)
			rewind_strings(&catalog->strings, &mark->strings);
		else
			rewind_rows(&catalog->tables[table], mark->counts[table]);
	}
	catalog->generation++;
	return lb_catalog_check(catalog);
}
