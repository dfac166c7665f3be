/* A key takes one column for people, with its label, and for programs a column for each part. */
#include "output/report/report.h"

void lb_sheet_key_columns(struct lb_sheet *sheet, const struct lb_grouping *grouping, size_t index)
{
	static const char *const second_parts[LB_KEY_COLUMN + 1] = {
		[LB_KEY_BINARY] = "build_id",	 [LB_KEY_LINE] = "source_file",
		[LB_KEY_CONTAINER] = "instance", [LB_KEY_PROCESS] = "pid",
		[LB_KEY_THREAD] = "tid",
	};
	const struct lb_key *key = &grouping->keys[index];

	if (key->optional)
		return;
	lb_sheet_column(sheet, NULL, key->name, LB_SHOW_TEXT);
	lb_sheet_column(sheet, key->name, NULL, LB_SHOW_TEXT);
	if (key->column == LB_COL_HOLDER || key->column == LB_COL_PEER)
		lb_sheet_column(sheet, key->column == LB_COL_PEER ? "peer_instance" : "holder_tid",
				NULL, LB_SHOW_TEXT);
	else if (second_parts[key->kind])
		lb_sheet_column(sheet, second_parts[key->kind], NULL, LB_SHOW_TEXT);
}

static void add_column_value(struct lb_sheet *sheet, const struct lb_catalog *catalog,
			     enum lb_column column, uint64_t value)
{
	enum lb_column_type type = lb_column_schemas[column].type;

	if (type == LB_TYPE_REFERENCE)
		lb_sheet_string(sheet, catalog, value);
	else if (type == LB_TYPE_CHOICE)
		lb_sheet_text(sheet, lb_choice_name(column, value));
	else if (type == LB_TYPE_FLAG)
		lb_sheet_bool(sheet, value);
	else
		lb_sheet_optional(sheet, type != LB_TYPE_OPTIONAL || value != LB_ABSENT, value);
}

void lb_sheet_key_cells(struct lb_sheet *sheet, struct lb_grouping *grouping, size_t index,
			uint64_t value)
{
	const struct lb_catalog *catalog = grouping->catalog;
	const struct lb_key *key = &grouping->keys[index];

	if (key->optional)
		return;
	lb_sheet_text(sheet, lb_key_label(grouping, index, value));
	switch (key->kind) {
	case LB_KEY_BINARY:
		lb_sheet_string(sheet, catalog, lb_get_module(catalog, value)->path);
		lb_sheet_string(sheet, catalog, lb_get_module(catalog, value)->build_id);
		break;
	case LB_KEY_LINE:
		lb_sheet_optional(sheet, value, (uint32_t)value);
		lb_sheet_string(sheet, catalog, value >> 32);
		break;
	case LB_KEY_CONTAINER:
		lb_sheet_string(sheet, catalog, lb_get_container(catalog, value)->name);
		lb_sheet_optional(sheet, value, lb_get_container(catalog, value)->instance);
		break;
	case LB_KEY_PROCESS:
	case LB_KEY_THREAD:
		lb_sheet_string(sheet, catalog, lb_get_task(catalog, value)->comm);
		if (value || !key->column)
			lb_sheet_signed(sheet, lb_get_task(catalog, value)->tid);
		else
			lb_sheet_null(sheet);
		break;
	case LB_KEY_COLUMN:
		add_column_value(sheet, catalog, key->column, value);
		break;
	default:
		lb_sheet_string(sheet, catalog, value);
	}
}
