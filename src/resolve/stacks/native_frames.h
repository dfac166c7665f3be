/*
 * The catalog's rows for user frames. They are found again by binary and offset, so processes that
 * map a binary at different addresses name each of its functions once. Set `catalog`, zero the
 * rest.
 */
#pragma once

#include "resolve/tasks/mappings.h"

struct lb_native_frames {
	struct lb_catalog *catalog;
	bool functions_only; /* frames get no offsets */

	/* For one generation of the catalog. */
	uint64_t generation;
	struct lb_map tags;	 /* module and binary -> a small number */
	struct lb_map by_offset; /* that number and an offset -> frame id */
	struct lb_map functions; /* that number and a function's key -> one of its frames */
};

/* `binary` is that of the mapping's file, or NULL where it cannot be had. */
lb_id lb_native_frame(struct lb_native_frames *frames, const struct lb_mapping *mapping,
		      struct lb_binary *binary, uint64_t address);
/*
 * What that frame goes by, in any process and for this generation of the catalog. It is far cheaper
 * than the frame. 0 where the file has no binary, or no frame yet.
 */
uint64_t lb_native_frame_key(const struct lb_native_frames *frames,
			     const struct lb_mapping *mapping, uint64_t address);
/* For code that no file backs. `mapping` and `name` are NULL where they are unknown. */
lb_id lb_frame_without_binary(struct lb_native_frames *frames, const struct lb_mapping *mapping,
			      uint64_t address, const char *name);
/* Frees its tables. Only once the catalog has been cleared, or at the end. */
void lb_native_frames_forget(struct lb_native_frames *frames);
