/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One object for both, since each that is loaded parses the kernel's BTF anew. */
#include "disk.bpf.h"
#include "network.bpf.h"
