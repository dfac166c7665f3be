#include "elf/jit_text.h"

#include "base/io/file.h"

struct writer {
	uint8_t *end;
	bool is_cut;
};

static void take_line(void *context, char *line)
{
	struct writer *writer = context;
	uint64_t start, size;

	if (!writer->is_cut && lb_take_hex_field(&line, &start) &&
	    lb_take_hex_field(&line, &size) && line[0] && size && size - 1 <= UINT64_MAX - start) {
		uint64_t range[] = {start, start + size - 1};

		writer->end = mempcpy(writer->end, range, sizeof(range));
		writer->end = mempcpy(writer->end, line, strlen(line) + 1);
	}
	writer->is_cut = false;
}

static size_t parse(const struct lb_jit_parser *parser, int fd, const struct lb_jit_span *span,
		    struct lb_jit_lines *reply)
{
	struct writer writer = {reply->entries, span->carry.is_cut};
	struct lb_line_splitter splitter = {take_line, &writer, span->carry.length};
	char bytes[LB_MAX_JIT_SPAN];

	if (!lb_read_all_at(fd, bytes, span->size, span->position))
		return 0;
	memcpy(splitter.line, span->carry.line, splitter.length);
	lb_split_lines(&splitter, bytes, span->size);
	reply->carry = (struct lb_jit_carry){splitter.length, writer.is_cut};
	memcpy(reply->carry.line, splitter.line, splitter.length);
	return writer.end - (uint8_t *)reply;
}

const struct lb_jit_parser lb_jit_text_parser = {parse};
