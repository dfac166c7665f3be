#include "mutation.h"

#include "elf/elf_file.h"
#include "fuzz.h"
#include "store/codec/chunk.h"

#define MAX_WINDOW 256
#define GROWTH 256

size_t pick(unsigned *seed, size_t count)
{
	return count ? (size_t)rand_r(seed) % count : 0;
}

uint64_t awkward_number(unsigned *seed, uint64_t old)
{
	static const uint64_t edges[] = {0, 1ULL << 16, 1ULL << 31, 1ULL << 32, 1ULL << 63};
	uint64_t power = 1ULL << pick(seed, 64);

	switch (pick(seed, 4)) {
	case 0:
		return edges[pick(seed, LB_COUNT(edges))] + pick(seed, 5) - 2;
	case 1:
		return old + power;
	case 2:
		return old - power;
	default:
		return pick(seed, 12);
	}
}

void mutate_in_place(uint8_t *bytes, size_t size, unsigned *seed)
{
	uint8_t window[MAX_WINDOW];
	size_t start = pick(seed, size), wanted = MAX_WINDOW >> pick(seed, 7);
	size_t length = LB_MIN(wanted, size - start);

	if (!length)
		return;
	memcpy(window, bytes + start, length);
	memcpy(bytes + start, window, LLVMFuzzerMutate(window, length, length));
}

void mutate_buffer(struct lb_buffer *buffer, unsigned *seed)
{
	REQUIRE(lb_buffer_reserve(buffer, GROWTH));
	if (one_in(seed, 4))
		buffer->size = LLVMFuzzerMutate(buffer->bytes, buffer->size, buffer->size + GROWTH);
	else
		mutate_in_place(buffer->bytes, buffer->size, seed);
}

static void mutate_label(struct lb_label *label, unsigned *seed)
{
	uint64_t *numbers[] = {&label->range.since, &label->range.until, &label->count};
	uint64_t *number = numbers[pick(seed, LB_COUNT(numbers))];

	if (one_in(seed, 4))
		label->kind = pick(seed, LB_CHUNK_KIND_END + 1);
	else if (one_in(seed, 4))
		label->stream = lb_stream_schemas[pick(seed, LB_STREAM_COUNT)].name;
	else
		*number = awkward_number(seed, *number);
}

void put_mutated_chunk(struct lb_buffer *out, struct lb_cursor chunk, unsigned *seed)
{
	static struct lb_unpacker unpacker;
	LB_CLEANUP(lb_buffer_release) struct lb_buffer bytes = {0};
	struct lb_label label = lb_label_read(&chunk);
	struct lb_payload payload;
	/* Now and then it is the packed form that changes. */
	bool unpacked = !one_in(seed, 16) && !fuzz_refused(lb_unpack(&unpacker, chunk, &payload));
	struct lb_cursor chosen = unpacked ? payload.bytes : chunk;

	lb_buffer_put(&bytes, chosen.next, lb_cursor_left(&chosen));
	if (one_in(seed, 16))
		mutate_label(&label, seed);
	else
		mutate_buffer(&bytes, seed);
	lb_label_put(out, &label);
	if (unpacked) {
		lb_buffer_put(out, &(uint8_t){0}, 1);
		lb_buffer_put_varint(out, bytes.size);
	}
	lb_buffer_put(out, bytes.bytes, bytes.size);
}

size_t deliver(const struct lb_buffer *file, uint8_t *data, size_t size, size_t max_size)
{
	if (!file->size || file->size > max_size)
		return LLVMFuzzerMutate(data, size, max_size);
	memcpy(data, file->bytes, file->size);
	return file->size;
}

size_t mutate_laid_out(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	size_t width = one_in(&seed, 2) ? sizeof(uint64_t) : sizeof(uint32_t);
	uint8_t *field = data + pick(&seed, size / width) * width;
	uint64_t value = 0;

	if (size < width || one_in(&seed, 4))
		return LLVMFuzzerMutate(data, size, max_size);
	if (one_in(&seed, 3)) {
		memcpy(&value, field, width);
		value = awkward_number(&seed, value);
		memcpy(field, &value, width);
	} else {
		mutate_in_place(data, size, &seed);
	}
	return size;
}

size_t mutate_elf(uint8_t *data, size_t size, size_t max_size, const char *const *favoured,
		  unsigned seed)
{
	LB_AUTOCLOSE int fd = fuzz_file(data, size);
	LB_OWNED(lb_elf_file) file = NULL;
	const struct lb_elf_section *chosen = NULL;

	if (one_in(&seed, 4) || fuzz_refused(lb_elf_file_open(fd, &file)))
		return mutate_laid_out(data, size, max_size, seed);
	for (size_t found = 0; *favoured; favoured++) {
		const struct lb_elf_section *section = lb_elf_section_named(file, *favoured);

		if (section && one_in(&seed, ++found))
			chosen = section;
	}
	if (!chosen || !chosen->header.sh_size)
		return mutate_laid_out(data, size, max_size, seed);
	mutate_laid_out(data + chosen->header.sh_offset, chosen->header.sh_size,
			chosen->header.sh_size, seed);
	return size;
}
