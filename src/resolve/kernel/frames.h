/* The running kernel's frames. Its symbols are read when the first one is needed. */
#pragma once

#include "base/collections/map.h"
#include "model/catalog.h"
#include "resolve/files/file_finder.h"
#include "resolve/kernel/names.h"

struct lb_kernel {
	bool is_ours;	     /* without this or a file finder, no frame gets a name */
	bool functions_only; /* frames get no offsets */
	struct lb_file_finder *finder;
	struct lb_kernel_names names;
	struct lb_map frames; /* address -> frame id, with flags above it */
	lb_id proper;	      /* the module of the kernel itself */
	uint64_t generation;
	uint64_t version; /* changes when the file finder's names may have */
	uint64_t time;	  /* of the sample in hand */
};

struct lb_kernel_frame {
	lb_id id;
	bool enters_kernel; /* its caller was interrupted, and made no call */
	bool in_exec;
	bool is_lasting; /* its address will never be other code's */
};

struct lb_kernel_frame lb_kernel_frame(struct lb_kernel *kernel, struct lb_catalog *catalog,
				       uint64_t address);
/* A BPF program or trampoline came, or went if `name` is NULL. */
void lb_kernel_change_symbol(struct lb_kernel *kernel, uint64_t start, uint64_t end,
			     const char *name);
/* Records that would have told of such changes may be lost. */
void lb_kernel_miss_changes(struct lb_kernel *kernel);
/* The file finder may now give other names, or the catalog has been cleared. */
void lb_kernel_forget_frames(struct lb_kernel *kernel);
void lb_kernel_release(struct lb_kernel *kernel);
