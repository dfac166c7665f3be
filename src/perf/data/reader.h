/*
 * Reads perf.data, as a file or as a pipe, compressed or not, and hands over the kernel's records
 * in order of time. Memory holds a few words for each record that waits, and a bounded part of
 * their bytes.
 */
#pragma once

#include "base/io/decompressor.h"
#include "base/notes.h"
#include "perf/data/header.h"
#include "perf/data/scratch_cipher.h"

/* The most records that are handed over at once. */
#define LB_PERF_BATCH 16
/* Empty stack copies shrink some hundred times. Only a bomb gets near this. */
#define LB_PERF_MAX_EXPANSION 2000

struct lb_perf_record {
	const uint8_t *bytes;
	size_t size;
	size_t event;	 /* an index of the header's events */
	uint64_t time;	 /* 0 for what perf made up, to describe the tasks that it found */
	uint64_t offset; /* for messages */
	bool is_sample;	 /* whose bytes another process may change: read each size only once */
};

/* Set the first four members and zero the rest. Release `header` afterwards. */
struct lb_perf_reader {
	int fd; /* its magic has been read; a seekable file must start at offset 0 */
	struct lb_notes *notes;
	struct lb_error *(*take)(struct lb_perf_reader *reader,
				 const struct lb_perf_record *records, size_t count);
	struct lb_decompressor *decompressor; /* through which `fd` is read, or NULL */

	struct lb_perf_header header; /* a pipe's grows as it is read */
	uint64_t size;		      /* of the input, once it is read */
	bool damaged;		      /* a pipe ended inside a record; a note says where */
};

/* Whether it can be part of a message, such as 2>&1 puts among perf's records. */
static inline bool lb_is_text_byte(uint8_t byte)
{
	return byte >= ' ' || byte == '\t' || byte == '\n' || byte == '\r' || byte == '\033';
}

/* Also true for the kinds that lb_perf_read() refuses by name. */
bool lb_is_perf_data(const uint8_t magic[LB_PERF_MAGIC_SIZE]);
struct lb_error *lb_perf_read(struct lb_perf_reader *reader,
			      const uint8_t magic[LB_PERF_MAGIC_SIZE]);

/* Private: reads the records at `range` of a seekable `fd`, or all that a pipe has left. */
enum lb_perf_source {
	LB_PERF_WHOLE_FILE,
	LB_PERF_UNFINISHED_FILE,
	LB_PERF_PIPE_IN_FILE,
	LB_PERF_PIPE,
};

/* `cipher` is NULL unless `fd` is a temporary copy. */
struct lb_error *lb_perf_read_records(struct lb_perf_reader *reader, int fd,
				      const struct lb_scratch_cipher *cipher,
				      enum lb_perf_source source, struct lb_perf_section range);
