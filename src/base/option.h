/*
 * Named settings, described by tables. One row serves the command line, --help and the config
 * file. A table ends with an empty row.
 */
#pragma once

#include "base/collections/vector.h"
#include "base/error.h"

/* Stores the meaning of `text` in `field`. The text outlives the field; it is NULL for a switch. */
typedef struct lb_error *lb_option_parser(const char *text, void *field);

struct lb_option {
	const char *name;
	char letter;		/* its one-letter form, or 0 */
	const char *value_name; /* "FILE"; NULL for a switch */
	lb_option_parser *parse;
	size_t offset; /* of its field, in the struct that the table describes */
	const char *help;
};

/* The values of an option that may be repeated. Release it with lb_vector_release(). */
typedef LB_VECTOR(const char *) lb_text_list;

lb_option_parser lb_option_switch;   /* bool */
lb_option_parser lb_option_text;     /* const char * */
lb_option_parser lb_option_list;     /* lb_text_list */
lb_option_parser lb_option_count;    /* uint64_t */
lb_option_parser lb_option_duration; /* uint64_t */
lb_option_parser lb_option_size;     /* uint64_t */

/* Finds `text` among NULL-terminated `choices`, in any letter case, or lists them in the error. */
struct lb_error *lb_parse_choice(const char *text, const char *const *choices, unsigned *index);
