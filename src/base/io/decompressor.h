/* Reads a file or a pipe from front to back, through gzip or zstd where it is compressed. */
#pragma once

#include "base/error.h"

#define LB_COMPRESSION_MAGIC_SIZE 8

struct lb_decompressor;

/*
 * `magic` has been read from `fd`, which is borrowed. Gives NULL where that is neither gzip nor
 * zstd. Several members or frames in a row are one stream.
 */
struct lb_error *lb_decompressor_new(int fd, const uint8_t magic[LB_COMPRESSION_MAGIC_SIZE],
				     struct lb_decompressor **decompressor);
void lb_decompressor_free(struct lb_decompressor *decompressor);
LB_DEFINE_OWNER(lb_decompressor)

/* Reading fails past 8 MiB, and `ratio` times the compressed bytes on top. At first it is 0. */
void lb_decompressor_limit(struct lb_decompressor *decompressor, unsigned ratio);
/* The compressed bytes that have been used so far. */
uint64_t lb_decompressor_consumed(const struct lb_decompressor *decompressor);
/* Once the end has been read: why that was not a proper end, or NULL. Accepts NULL. */
const char *lb_decompressor_damage(const struct lb_decompressor *decompressor);

/* As read(): *got is 0 only at the end. Without a decompressor, it reads `fd` as it is. */
struct lb_error *lb_read_some(int fd, struct lb_decompressor *decompressor, void *bytes,
			      size_t size, size_t *got);
/* The same, but it stops short only at the end. */
struct lb_error *lb_read_fully(int fd, struct lb_decompressor *decompressor, void *bytes,
			       size_t size, size_t *got);
