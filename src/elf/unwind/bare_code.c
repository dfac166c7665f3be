#include "elf/unwind/bare_code.h"

#include "base/collections/search.h"
#include "binary/x86_decode.h"

#define CALL 0xe8
#define LEA 0x8d

bool lb_bare_code_add(struct lb_bare_code *code, struct lb_code_span span)
{
	code->size += lb_cursor_left(&span.bytes);
	return lb_vector_push(&code->spans, span);
}

struct lb_cursor lb_bare_code_at(const struct lb_bare_code *code, uint64_t address)
{
	const struct lb_code_span *spans = code->spans.items;
	size_t count = LB_COUNT_BEFORE(code->spans.count, i, spans[i].address <= address);
	struct lb_cursor bytes;

	if (!count)
		return lb_cursor_over(NULL, 0);
	bytes = spans[count - 1].bytes;
	lb_cursor_take(&bytes, address - spans[count - 1].address);
	return bytes;
}

uint64_t lb_bare_code_function(const struct lb_bare_code *code, uint64_t address)
{
	const uint64_t *functions = code->functions.items;
	size_t count = LB_COUNT_BEFORE(code->functions.count, i, functions[i] <= address);

	return count ? functions[count - 1] : 0;
}

bool lb_bare_code_ends_thread(const struct lb_bare_code *code, uint64_t address, size_t distance)
{
	/* In clone, once the thread's function has returned: exit(%eax), then hlt. */
	static const char ending[] = "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05\xf4";
	struct lb_cursor bytes = lb_bare_code_at(code, address);

	return memmem(bytes.next, LB_MIN(lb_cursor_left(&bytes), distance + strlen(ending)), ending,
		      strlen(ending));
}

static bool find_functions(struct lb_bare_code *code, const struct lb_code_span *span)
{
	struct lb_cursor bytes = span->bytes;
	struct lb_x86_instruction instruction;

	while (lb_cursor_left(&bytes)) {
		bool valid = lb_x86_decode(&bytes, &instruction);
		uint64_t target = span->address + (bytes.next - span->bytes.next) +
				  instruction.immediate + instruction.displacement;
		struct lb_cursor there;

		if (!valid || (instruction.opcode != CALL &&
			       (instruction.opcode != LEA || instruction.base != LB_X86_RIP_BASE)))
			continue;
		there = lb_bare_code_at(code, target);
		if (lb_cursor_left(&there) && !lb_vector_push(&code->functions, target))
			return false;
	}
	return true;
}

static int compare_addresses(const void *left, const void *right)
{
	return LB_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

bool lb_bare_code_finish(struct lb_bare_code *code)
{
	lb_vector_for_each(span, &code->spans)
		if (!find_functions(code, span))
			return false;
	lb_vector_sort(&code->functions, compare_addresses);
	return true;
}

size_t lb_bare_code_memory(const struct lb_bare_code *code)
{
	return code->size + code->spans.capacity * sizeof(*code->spans.items) +
	       code->functions.capacity * sizeof(*code->functions.items);
}

void lb_bare_code_release(struct lb_bare_code *code)
{
	lb_vector_release(&code->spans);
	lb_vector_release(&code->functions);
	code->size = 0;
}
