/*
 * Adds an input to a directory of Parquet tables: docs/reference/tables.md.
 *
 * Each file is taken by itself, and gives what the directory does not claim yet (claims.h). So one
 * run over an archive, a run for each stretch and a run that was killed and repeated all come to
 * the same rows, and memory does not grow with the number of files.
 */
#pragma once

#include "output/tables/request.h"
#include "read/input/input.h"

/* The input must have had lb_input_keep_ongoing() before anything was read from it. */
struct lb_error *lb_export_tables(struct lb_input *input, struct lb_tables_export *export);
