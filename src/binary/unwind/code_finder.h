/* How the unwinder learns what is mapped where. */
#pragma once

#include "base/macros.h"

struct lb_binary;

/* A range of executable memory. */
struct lb_code_region {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;	  /* of `start` */
	struct lb_binary *binary; /* NULL where it is anonymous, or the file cannot be read */
	bool anonymous;
};

/* The code of one process. The binaries that it hands out stay valid for a whole unwind. */
struct lb_code_finder {
	bool (*find)(struct lb_code_finder *finder, uint64_t address,
		     struct lb_code_region *region);
};
