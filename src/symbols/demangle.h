/* C++ and Rust names as people write them: without parameter lists, and without Rust's hashes. */
#pragma once

#include "base/macros.h"

/* Longer results are cut, and end in "...". */
#define LB_MAX_DEMANGLED_SIZE 1024

/* False where `symbol` is not mangled, or is malformed or built to keep a demangler busy. */
bool lb_demangle(const char *symbol, char name[LB_MAX_DEMANGLED_SIZE]);
