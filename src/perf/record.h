/*
 * The kernel's perf records, parsed. The bytes are untrusted and need no alignment; the pointers
 * in the results lead into them.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/macros.h"

#define LB_NO_CPU UINT32_MAX

/* Of a thread that was asleep when its stack was copied, and may be still. */
struct lb_stillness {
	bool (*holds)(struct lb_stillness *stillness); /* it has not run since */
};

/* What an event's attributes ask for is filled in; the rest is 0, or -1 for ids of tasks. */
struct lb_sample {
	uint16_t misc;
	size_t size; /* of the fields that were read, and the header */
	int32_t pid;
	int32_t tid;
	uint32_t cpu; /* or LB_NO_CPU */
	uint64_t id;
	uint64_t ip;
	uint64_t time;
	uint64_t address;
	uint64_t period; /* the attributes', where the sample has none */
	uint64_t cgroup_id;
	uint64_t data_page_size;
	uint64_t code_page_size;

	const void *chain; /* 8 bytes each, with PERF_CONTEXT_* markers among them */
	size_t chain_length;
	const void *raw;
	size_t raw_size;
	uint64_t register_abi;
	uint64_t register_mask; /* 0 where the task had no user state */
	const void *registers;
	const void *stack;
	size_t stack_size;  /* the bytes that were copied */
	size_t stack_space; /* the bytes that the record spends on them */

	/* No record of the kernel's has these. */
	const void *language; /* what a BPF walker wrote of an interpreter's frames */
	size_t language_size;
	bool is_wait;
	struct lb_stillness *stillness; /* only for an ongoing wait */
};

bool lb_sample_parse(const struct perf_event_attr *attr, const void *bytes, size_t size,
		     struct lb_sample *sample);

/*
 * Copies a sample without the unused part of its stack space, which is most of it, and holds stale
 * bytes of other tasks' stacks. `copy` has room for `size` bytes. Gives the new size, or 0.
 */
size_t lb_sample_compact(const struct perf_event_attr *attr, const void *bytes, size_t size,
			 void *copy);

/*
 * For a task that has registers but no memory left, kernels such as Debian's 6.1 write a sample one
 * word longer than its space. In a backward ring that word, a small number, replaces the header of
 * the record before. These tell such a record, and give a copy of it a sample's header again.
 */
bool lb_header_is_wiped(const void *bytes);
void lb_sample_restore_header(const struct perf_event_attr *attr, void *bytes, size_t size);

struct lb_mmap_record {
	uint64_t start;
	uint64_t length;
	uint64_t file_offset;
	const char *path;
	bool executable;
	/* MMAP2 only, and either the build id or the device and inode. */
	uint32_t flags;
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	uint64_t generation; /* of the inode */
	const uint8_t *build_id;
	size_t build_id_size;
};

/* Any record but a sample. For a type that is not listed, only the common part is filled in. */
struct lb_record {
	uint32_t type; /* MMAP2 reads as PERF_RECORD_MMAP */
	uint16_t misc;
	int32_t pid; /* whom it is about */
	int32_t tid;
	int32_t writer_tid; /* who was running */
	uint32_t cpu;
	uint64_t time;
	union {
		struct lb_mmap_record mmap;
		const char *comm;
		struct {
			int32_t pid;
			int32_t tid;
		} other; /* the parent in FORK and EXIT; the other side in SWITCH_CPU_WIDE */
		uint64_t cgroup_namespace;
		struct {
			uint64_t id;
			const char *path;
		} cgroup;
		struct {
			uint64_t start;
			uint32_t size;
			bool removed;
			const char *name;
		} symbol;
		uint64_t lost;		    /* LOST and LOST_SAMPLES */
		uint64_t throttled_counter; /* THROTTLE and UNTHROTTLE */
	};
};

bool lb_record_parse(const struct perf_event_attr *attr, const void *bytes, size_t size,
		     struct lb_record *record);

/* The time of any record, a sample too, without parsing the rest. 0 where it has none. */
uint64_t lb_record_time(const struct perf_event_attr *attr, const void *bytes, size_t size);
/* `bytes` holds at least a header. */
uint32_t lb_record_type(const void *bytes);
