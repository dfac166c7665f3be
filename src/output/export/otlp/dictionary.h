/*
 * The tables that the profiles of one OTLP request share. Each call gives an index into one.
 *
 * OTLP wants no two equal entries, and an empty one first. So a table interns its entries in their
 * encoded form, as strings. That works because such an entry has no zero byte: fields of 0 are
 * left out, and no other varint has one. Links are the exception, and are kept in hex.
 */
#pragma once

#include "base/collections/buffer.h"
#include "base/collections/map.h"
#include "model/catalog.h"

#define LB_OTLP_TABLE_COUNT 7

/* Set `catalog`, and zero the rest. */
struct lb_otlp_dictionary {
	const struct lb_catalog *catalog;
	size_t size; /* of its encoding, roughly */

	/* Private. */
	struct lb_strings tables[LB_OTLP_TABLE_COUNT];
	struct lb_map locations, stacks; /* by the catalog's ids */
	struct lb_buffer entry, part, text;
	bool failed;
};

lb_id lb_otlp_string(struct lb_otlp_dictionary *dictionary, const char *text);
lb_id lb_otlp_stack(struct lb_otlp_dictionary *dictionary, lb_id stack);
/* The ids are in hex, and may be "". */
lb_id lb_otlp_link(struct lb_otlp_dictionary *dictionary, const char *trace, const char *span);
/* These add an attribute's index to a packed list, unless its value is "" or below 1. */
void lb_otlp_list_text(struct lb_otlp_dictionary *dictionary, struct lb_buffer *list,
		       const char *key, const char *text);
void lb_otlp_list_number(struct lb_otlp_dictionary *dictionary, struct lb_buffer *list,
			 const char *key, int64_t number);

/* Puts it in a field of `to`, and empties it. A lack of memory at any time fails `to`. */
void lb_otlp_dictionary_move(struct lb_otlp_dictionary *dictionary, struct lb_buffer *to,
			     unsigned field);
void lb_otlp_dictionary_release(struct lb_otlp_dictionary *dictionary);

/* Puts an AnyValue of the text in a field: printable, and so UTF-8, and not too long for a label.
 */
void lb_otlp_put_value(struct lb_buffer *to, unsigned field, const char *text);
