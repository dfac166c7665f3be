/* Gets from a path, whatever is there, to an open snapshot or perf.data. */
#pragma once

#include "import/perf_data/import.h"

/* Events of these streams that end in this time are another file's to give. */
struct lb_ceded {
	struct lb_range range;
	uint32_t streams;
};

typedef LB_VECTOR(struct lb_ceded) lb_ceded_times;

struct lb_input_file {
	const char *format; /* "snapshot" or "perf.data" */
	uint32_t version;   /* of a snapshot */
	uint64_t size;
	bool damaged;		      /* as a compressed file, whatever is inside */
	struct lb_snapshot *snapshot; /* it is one of these two, while it is open */
	struct lb_perf_input *perf;
	lb_ceded_times ceded; /* borrowed; scans leave them out */
};

/* One of the snapshots that a file holds in a row. Opening it fills in what is not known yet. */
struct lb_input_part {
	/* Where several came from a pipe or were compressed, all of them. The caller closes it. */
	int kept_fd;
	uint64_t start;
	uint64_t end;
	bool has_next; /* which starts at `end` */
};

/* Its errors do not name the path. */
struct lb_error *lb_input_file_open(const char *path, struct lb_input_part *part,
				    struct lb_perf_options options, struct lb_catalog *catalog,
				    struct lb_notes *notes, struct lb_input_file *file);
/* Leaves it all zeroes. */
void lb_input_file_release(struct lb_input_file *file);

struct lb_container_use;

/* As store/snapshot/snapshot.h has them, for either kind of file. */
const struct lb_meta *lb_input_file_meta(const struct lb_input_file *file);
struct lb_range lb_input_file_extent(const struct lb_input_file *file);
struct lb_error *lb_input_file_containers(const struct lb_input_file *file,
					  const struct lb_container_use **uses, size_t *count);
struct lb_error *lb_input_file_scan(const struct lb_input_file *file, uint32_t streams,
				    struct lb_range range, struct lb_sink *sink);
/* False for one that is not open. */
bool lb_input_file_damaged(const struct lb_input_file *file);
