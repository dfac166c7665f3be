/*
 * What a perf.data file says besides its records: its events, its host and its build ids. A file
 * has them in sections, and a pipe in records among the others.
 */
#pragma once

#include "base/collections/intern.h"
#include "base/collections/map.h"
#include "base/cursor.h"
#include "base/error.h"
#include "perf/data/format.h"

#define LB_PERF_MAX_EVENTS 65535
#define LB_BUILD_ID_HEX_SIZE (2 * LB_PERF_BUILD_ID_SIZE + 1)

struct lb_perf_event {
	struct perf_event_attr attr;
	lb_id name; /* 0 where the file gives none */
};

/* All zeroes is empty. Each lb_id is in `strings`. */
struct lb_perf_header {
	LB_VECTOR(struct lb_perf_event) events;
	struct lb_map event_of_id; /* its index, plus one */
	struct lb_strings strings;
	struct lb_map build_ids; /* path -> build id; both are strings */
	struct lb_map contested; /* the set of paths that were given several */
	lb_id host, release, version, arch, command;
	uint32_t cpus;
	uint64_t clock_time, clock_wall; /* one moment on both clocks; 0 where unknown */
	bool is_partial;	 /* some of these facts were in a form that we do not know */
	bool context_comes_last; /* mappings and names follow the samples that need them */
	bool has_cgroup_events;	 /* perf record -G: copies of an event each watch a cgroup */
};

/* Reads all the sections of a seekable file but the data. */
struct lb_error *lb_perf_header_read(struct lb_perf_header *header, int fd, uint64_t file_size,
				     const struct lb_perf_file_header *start);
/* Takes in the body of one of perf's own records. Most types say nothing that we need. */
struct lb_error *lb_perf_header_add(struct lb_perf_header *header, uint32_t type, uint16_t misc,
				    struct lb_cursor body);
void lb_perf_header_release(struct lb_perf_header *header);
/* The error for two files that were joined with cat. */
struct lb_error *lb_perf_second_file(uint64_t offset);

/* The index of the event that wrote a kernel record. False for a sample that none owns. */
bool lb_perf_find_event(const struct lb_perf_header *header, const uint8_t *record, size_t size,
			size_t *index);
/* In hex; "" where the path has none. */
const char *lb_perf_build_id(const struct lb_perf_header *header, const char *path);
void lb_build_id_to_hex(const uint8_t *id, size_t size, char hex[LB_BUILD_ID_HEX_SIZE]);
/* perf keeps at most 20 bytes of an id, and old versions pad shorter ones with zeroes. */
bool lb_perf_same_build_id(const char *recorded, const char *actual);

static inline const char *lb_perf_text(const struct lb_perf_header *header, lb_id text)
{
	return lb_strings_get(&header->strings, text);
}
