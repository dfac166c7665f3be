/* Takes a catalog back to what it held earlier. The rows and strings that stay keep their places.
 */
#pragma once

#include "model/catalog.h"

struct lb_catalog_mark {
	size_t counts[LB_TABLE_COUNT];
	struct lb_strings strings; /* a shallow copy, for its numbers */
};

struct lb_catalog_mark lb_catalog_mark(const struct lb_catalog *catalog);
/* Of one table, or of all for LB_TABLE_COUNT. The catalog gets a new generation. */
struct lb_error *lb_catalog_rewind(struct lb_catalog *catalog, const struct lb_catalog_mark *mark,
				   enum lb_table table);

struct lb_forgetting {
	enum lb_table table; /* LB_TABLE_STACK, or LB_TABLE_COUNT for all but the containers */
	/* Optional. The last moment at which the ids of the scan so far are good. */
	struct lb_error *(*before)(void *context);
	void *context;
};
