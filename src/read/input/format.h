/* Tells what a file is by its first bytes, looking through gzip and zstd. */
#pragma once

#include "base/io/decompressor.h"
#include "store/snapshot/snapshot.h"

enum lb_input_format {
	LB_INPUT_UNKNOWN,
	LB_INPUT_SNAPSHOT,
	LB_INPUT_PERF_DATA,
};

/* A file or pipe whose magic number has been read. Set `fd` and zero the rest. */
struct lb_input_head {
	int fd;				      /* borrowed */
	struct lb_decompressor *decompressor; /* NULL unless the rest must be read through it */
	off_t start;			      /* where the file was at first; -1 for a pipe */
	enum lb_input_format format;
	uint8_t magic[LB_SNAPSHOT_MAGIC_SIZE];
	size_t size; /* of that: less if the file ended */
};

struct lb_error *lb_input_head_read(struct lb_input_head *head);
/* The same, but an unknown format is an error that says what the file seems to be. */
struct lb_error *lb_input_head_require(struct lb_input_head *head);
void lb_input_head_release(struct lb_input_head *head);

/* An error if the directory is what perf record --threads writes. */
struct lb_error *lb_refuse_perf_directory(const char *path);
