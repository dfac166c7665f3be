/*
 * What to call a process: its program, and for an interpreter the script, as in "python3
 * worker.py".
 *
 * The script has to be found among the arguments, and any other of those may be a password or a
 * line of code. So a word is taken only where it cannot be an option's value. In doubt there is no
 * script.
 */
#pragma once

#include "base/macros.h"

struct lb_program_name {
	char text[128];
};

/* Words that each end with a NUL. A last one that has none was cut short, and is ignored. */
struct lb_command_line {
	const char *words;
	size_t size;
};

/* `program` is a path. So is `script`, if the kernel ran that by its "#!" line; else it is NULL. */
struct lb_program_name lb_name_program(const char *program, const char *script,
				       struct lb_command_line line);
/* For one whose exec was not seen, and whose first word may since have become a title. */
struct lb_program_name lb_name_running_program(const char *comm, struct lb_command_line line);

/* The names of the interpreters, without any version. NULL past the last. */
const char *lb_interpreter_name(size_t index);
