/* How a command describes itself. Parsing, --help and suggestions all work from the description. */
#pragma once

#include "base/option.h"
#include "base/text.h"
#include "model/stream.h"

#define LB_MAX_OPTION_GROUPS 6

struct lb_option_group {
	const char *title;
	const struct lb_option *options;
	size_t offset; /* of the struct that the options describe, within the command's arguments */
	void (*release)(void *described); /* optional */
	void (*init)(void *described);	  /* optional */
};

/* One use of an option. */
struct lb_flag {
	const struct lb_option_group *group;
	const struct lb_option *option;
	const char *value;
};

/* The words of a command line that are not options. */
struct lb_operands {
	char **words; /* ends with NULL */
	int count;
	LB_VECTOR(struct lb_flag) flags; /* the rest of it, which has been applied */
};

struct lb_command {
	const char *name;
	const char *summary;	 /* one line */
	const char *synopsis;	 /* what follows the name */
	const char *description; /* lines of at most 80 columns */
	const char *examples;	 /* likewise, unindented */
	struct lb_option_group groups[LB_MAX_OPTION_GROUPS];
	struct lb_stream_names (*streams)(void); /* for the help, where it does not take them all */

	const char *operand_name; /* for "FILE is missing" */
	int min_operands;
	int max_operands;     /* -1 for no limit */
	bool takes_a_command; /* options end at the first operand */

	/* The struct that the options fill. It starts as zeroes, then `init` sets the defaults. */
	size_t arguments_size;
	void (*init)(void *arguments);	  /* optional */
	void (*release)(void *arguments); /* optional */
	/* The exit status is 0, or 1 or 2 after an error, unless this sets it. */
	struct lb_error *(*run)(void *arguments, struct lb_operands operands, int *exit_status);
};

/* Every command, in the order of --help. Ends with NULL. */
extern const struct lb_command *const lb_commands[];

/* The command's defaults. NULL without memory. */
void *lb_arguments_new(const struct lb_command *command);
void lb_arguments_free(const struct lb_command *command, void *arguments);
/* By `letter` unless that is 0. Offers each name that it passes to `suggestion`. */
bool lb_command_find_option(const struct lb_command *command, const char *name, char letter,
			    struct lb_flag *flag, struct lb_suggestion *suggestion);
struct lb_error *lb_flag_apply(const struct lb_flag *flag, void *arguments);

/* Parses `words`, which end with NULL, into `arguments`, and moves the operands to their front. */
struct lb_error *lb_command_parse(const struct lb_command *command, char **words, void *arguments,
				  struct lb_operands *operands, bool *wants_help);
/* Without a `command`, what holds for all that have the option. Good until the next call. */
const char *lb_option_help(const struct lb_command *command, const struct lb_option *option);
void lb_command_print_help(const struct lb_command *command);
void lb_print_overview(void);
