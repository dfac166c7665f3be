#include "tape.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/text.h"
#include "perf/data/reader.h"

#define SPACE (4 * LB_GIB)

struct loader {
	struct lb_perf_reader reader;
	struct tape *tape;
	struct lb_map processes; /* pid -> struct program */
};

static void *keep(struct tape *tape, const void *bytes, size_t size)
{
	void *copy = tape->space + tape->used;

	tape->used += (size + 7) / 8 * 8;
	return memcpy(copy, bytes, size);
}

static struct program *process_of(struct loader *loader, pid_t pid)
{
	struct program *process = lb_map_get_pointer(&loader->processes, pid);

	if (!process && (process = calloc(1, sizeof(*process))) &&
	    !lb_map_put_pointer(&loader->processes, pid, process))
		free(LB_STEAL(process));
	return process;
}

/* The BPF program stops at the main thread's arguments: a count, its pointers, and a null one. */
static size_t live_size(const struct lb_sample *sample)
{
	const uint64_t *words = sample->stack;
	size_t count = sample->stack_size / sizeof(*words);

	for (size_t i = count; i-- > 1;) {
		uint64_t argc = words[i];

		if (argc && argc < 64 && i + argc + 2 < count && !words[i + argc + 1] &&
		    words[i + 1] >> 40 == 0x7f && words[i + argc] - words[i + 1] < LB_MIB &&
		    words[i + argc + 2] - words[i + argc] < LB_MIB)
			return LB_MIN((i + 8) * sizeof(*words), sample->stack_size);
	}
	return sample->stack_size;
}

static bool take_sample(struct loader *loader, struct lb_sample sample)
{
	struct program *process = process_of(loader, sample.pid);
	struct tape *tape = loader->tape;

	if (!sample.stack_size || tape->used + LB_MIB > SPACE)
		return true;
	sample.stack_size = live_size(&sample);
	sample.chain = keep(tape, sample.chain, sample.chain_length * sizeof(uint64_t));
	sample.registers = keep(tape, sample.registers,
				__builtin_popcountll(sample.register_mask) * sizeof(uint64_t));
	sample.stack = keep(tape, sample.stack, sample.stack_size);
	return process && lb_vector_push(&process->samples, keep(tape, &sample, sizeof(sample)));
}

static bool inherit(struct program *child, const struct program *parent)
{
	memcpy(child->name, parent->name, sizeof(child->name));
	lb_vector_for_each(mapping, &parent->code)
		if (!lb_vector_push(&child->code, *mapping))
			return false;
	return true;
}

static bool take_change(struct loader *loader, struct lb_record record)
{
	struct program *process = process_of(loader, record.pid), *parent;

	if (!process)
		return false;
	if (record.type == PERF_RECORD_COMM && record.misc & PERF_RECORD_MISC_COMM_EXEC) {
		process->code.count = process->samples.count = 0;
		lb_copy_text(process->name, sizeof(process->name), record.comm);
	}
	if (record.type == PERF_RECORD_FORK && record.pid != record.other.pid)
		return (parent = process_of(loader, record.other.pid)) && inherit(process, parent);
	if (record.type != PERF_RECORD_MMAP || !record.mmap.executable || !record.mmap.inode)
		return true;
	record.mmap.path = keep(loader->tape, record.mmap.path, strlen(record.mmap.path) + 1);
	return lb_vector_push(&process->code, record.mmap);
}

static bool take_record(struct loader *loader, const struct lb_perf_record *raw)
{
	const struct perf_event_attr *attr = &loader->reader.header.events.items[raw->event].attr;
	struct lb_sample sample;
	struct lb_record record;

	return lb_record_type(raw->bytes) == PERF_RECORD_SAMPLE
		       ? !lb_sample_parse(attr, raw->bytes, raw->size, &sample) ||
				 take_sample(loader, sample)
		       : !lb_record_parse(attr, raw->bytes, raw->size, &record) ||
				 take_change(loader, record);
}

static struct lb_error *take(struct lb_perf_reader *reader, const struct lb_perf_record *records,
			     size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!take_record(LB_CONTAINER_OF(reader, struct loader, reader), &records[i]))
			return lb_error_no_memory();
	return NULL;
}

static struct lb_error *choose(struct loader *loader, const char *name)
{
	struct program *best = NULL;

	lb_map_for_each(entry, &loader->processes) {
		struct program *process = entry->pointer;

		if (strcmp(process->name, name) == 0 &&
		    process->samples.count > (best ? best->samples.count : 0))
			best = process;
	}
	if (!best)
		return lb_error_new("the recording has no stack copies of %s", name);
	if (!lb_vector_push(&loader->tape->programs, *best))
		return lb_error_no_memory();
	*best = (struct program){0};
	return NULL;
}

static void release_loader(struct loader *loader)
{
	lb_map_for_each(entry, &loader->processes) {
		struct program *process = entry->pointer;

		lb_vector_release(&process->code);
		lb_vector_release(&process->samples);
		free(process);
	}
	lb_map_release(&loader->processes);
	lb_perf_header_release(&loader->reader.header);
}

struct lb_error *load_tape(const char *path, char *const *names, struct tape *tape)
{
	LB_AUTOCLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	LB_CLEANUP(release_loader) struct loader loader = {{.fd = fd, .take = take}, tape};
	uint8_t magic[LB_PERF_MAGIC_SIZE];

	if (fd < 0 || read(fd, magic, sizeof(magic)) != sizeof(magic))
		return lb_error_os(errno, "cannot read %s", path);
	tape->space = mmap(NULL, SPACE, PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (tape->space == MAP_FAILED)
		return lb_error_no_memory();
	LB_TRY(lb_perf_read(&loader.reader, magic));
	for (; *names; names++)
		LB_TRY(choose(&loader, *names));
	return NULL;
}

void unmap_tape(const struct tape *tape)
{
	munmap(tape->space, SPACE);
}
