/* Runs one of lookback's commands in this process, and checks the form of what it prints. */
#pragma once

#include "base/macros.h"

enum output_form {
	OUTPUT_TEXT, /* UTF-8 that cannot steer a terminal */
	OUTPUT_JSON, /* that, and one or more JSON documents */
	OUTPUT_SNAPSHOT,
	OUTPUT_BINARY,
};

/* `line` has words with one space between them. Each word "@" stands for `path`. */
void run_command_line(const char *line, const char *path, enum output_form form);
