/* Tells which CPython a binary is, and finds its layout. */
#pragma once

#include "languages/python/layout.h"
#include "languages/vm.h"

/* The symbols that this needs. */
#define LB_PYTHON_VERSION_SYMBOLS                                                                  \
	"_PyRuntime", ".PyRuntime", "Py_Version", "PyIter_Send", "PyFrame_GetCode",                \
		"PyCode_NewWithPosOnlyArgs"

/* The address of _PyRuntime, or 0. */
uint64_t lb_python_runtime(const struct lb_vm *vm);
/* Also sets vm->version. */
enum lb_vm_status lb_python_find_layout(struct lb_vm *vm, struct lb_python_layout *layout);
