/* The text of a perf map: a line "START SIZE NAME" for each piece of code. Others are skipped. */
#pragma once

#include "binary/jit_lines.h"

/* It runs in this process. */
extern const struct lb_jit_parser lb_jit_text_parser;
