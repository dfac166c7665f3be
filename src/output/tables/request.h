/* What an export of tables is asked to do, and what it did. */
#pragma once

#include "read/filter.h"

struct lb_tables_export {
	const char *directory;
	const struct lb_filter *filter; /* as the user gave it */
	bool is_unredacted;

	uint64_t rows;	 /* that it added */
	uint64_t events; /* those of them that are neither gaps nor findings */
	bool was_there;	 /* the directory had some of the selected time */
};
