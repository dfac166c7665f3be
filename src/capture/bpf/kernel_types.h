/*
 * The kernel's BTF, read once for all the programs that are loaded together.
 *
 * To relocate a program, libbpf goes through all of the kernel's 150,000 types once for each struct
 * that the program declares, and through every module's for one that it does not find. That would
 * be a quarter of a recorder's start. So libbpf gets a file with only the types that the program
 * names. Their ids there are not the kernel's: a program cannot use bpf_core_type_id_kernel(), and
 * is told such an id as a constant. Pointers there lead to void, and modules' types are absent.
 *
 * For one thread only.
 */
#pragma once

#include <bpf/btf.h>

#include "base/error.h"

/* Valid until lb_kernel_types_forget(). */
struct lb_error *lb_kernel_types(const struct btf **types);
/* The file to relocate against, which is filled in between a program's opening and its loading. */
struct lb_error *lb_kernel_types_file(const char **path);
struct lb_error *lb_kernel_types_fill_file(const struct btf *of_program);
/* Gives back several megabytes, once the programs are loaded. */
void lb_kernel_types_forget(void);
