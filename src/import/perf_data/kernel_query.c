#include "import/perf_data/kernel_query.h"

#include <stdio.h>

#include "base/collections/intern.h"
#include "base/collections/search.h"
#include "base/text.h"
#include "import/perf_data/symbol_program.h"
#include "model/range.h"
#include "resolve/kernel/kallsyms.h"

struct function {
	uint64_t start;
	uint32_t size;
	lb_id name, module;
};

struct lb_kernel_query {
	struct lb_symbol_program program;
	struct lb_range text[2];	  /* of the kernel proper: the rest is its data */
	LB_VECTOR(struct function) known; /* by address */
	struct lb_strings names;
	bool lacks_memory;
};

uint64_t lb_kernel_query_address(struct lb_kernel_query *query, const char *name)
{
	return lb_symbol_program_address(&query->program, name);
}

static struct lb_range range_between(struct lb_kernel_query *query, const char *start,
				     const char *end)
{
	return (struct lb_range){lb_kernel_query_address(query, start),
				 lb_kernel_query_address(query, end)};
}

struct lb_kernel_query *lb_kernel_query_new(void)
{
	LB_OWNED(lb_kernel_query) query = calloc(1, sizeof(*query));

	if (!query || !lb_symbol_program_load(&query->program))
		return NULL;
	query->text[0] = range_between(query, "_stext", "_etext");
	query->text[1] = range_between(query, "_sinittext", "_einittext");
	for (size_t i = 0; i < LB_COUNT(query->text); i++)
		if (!query->text[i].since || !query->text[i].until)
			return NULL;
	return LB_STEAL(query);
}

void lb_kernel_query_free(struct lb_kernel_query *query)
{
	if (!query)
		return;
	lb_symbol_program_release(&query->program);
	lb_vector_release(&query->known);
	lb_strings_release(&query->names);
	free(query);
}

bool lb_kernel_query_failed(const struct lb_kernel_query *query)
{
	return query->program.failed || query->names.failed || query->lacks_memory;
}

static bool is_in_text(const struct lb_kernel_query *query, uint64_t address)
{
	for (size_t i = 0; i < LB_COUNT(query->text); i++)
		if (address >= query->text[i].since && address < query->text[i].until)
			return true;
	return false;
}

/*
 * Of several names for one address, the kernel gives any. Those below are not the one that is
 * chosen from kallsyms, and the first would even pass a 64-bit call off as a 32-bit one.
 */
static lb_id choose_alias(struct lb_kernel_query *query, uint64_t start, lb_id id)
{
	static const struct {
		const char *prefix, *better;
	} aliases[] = {
		{"__ia32_sys_", "__x64_sys_"},
		{"__do_sys_", "__x64_sys_"},
		{"__pi_", ""},
		{"arch_ftrace_ops_", "ftrace_ops_"},
		{"common_interrupt_return", "swapgs_restore_regs_and_return_to_usermode"},
	};
	const char *name = lb_strings_get(&query->names, id);
	char alias[LB_SYMBOL_TEXT_SIZE];

	for (size_t i = 0; i < LB_COUNT(aliases); i++) {
		if (!lb_starts_with(name, aliases[i].prefix))
			continue;
		snprintf(alias, sizeof(alias), "%s%s", aliases[i].better,
			 name + strlen(aliases[i].prefix));
		if (lb_kernel_query_address(query, alias) == start)
			return lb_strings_add(&query->names, alias, sizeof(alias));
	}
	return id;
}

static bool look_up(struct lb_kernel_query *query, uint64_t address, struct function *found)
{
	char *rest = lb_symbol_program_describe(&query->program, address);
	const char *name = strsep(&rest, "+");

	if (!rest || lb_kernel_symbol_is_filler(name))
		return false;

	uint64_t start = address - strtoull(rest, &rest, 16);
	uint64_t size = *rest == '/' ? strtoull(rest + 1, &rest, 16) : 0;
	lb_id module = 0;

	if (lb_starts_with(rest, " ["))
		module = lb_strings_add(&query->names, rest + 2, strcspn(rest + 2, " ]"));
	else if (lb_starts_with(name, "bpf_") && !is_in_text(query, address))
		module = lb_strings_add(&query->names, "bpf", strlen("bpf"));
	else if (!is_in_text(query, address))
		return false;
	/* So large a gap is no function: one that lies there has no symbol. */
	if (size > LB_MAX_KERNEL_FUNCTION_SIZE)
		size = LB_SMALLEST_PAGE - start % LB_SMALLEST_PAGE;
	*found = (struct function){start, size, lb_strings_add(&query->names, name, strlen(name)),
				   module};
	if (!module)
		found->name = choose_alias(query, start, found->name);
	return address - start < size;
}

static void remember(struct lb_kernel_query *query, struct function function, size_t rank)
{
	if (!lb_vector_push(&query->known, function)) {
		query->lacks_memory = true;
		return;
	}

	struct function *place = &query->known.items[rank];

	memmove(place + 1, place, (query->known.count - 1 - rank) * sizeof(*place));
	*place = function;
}

bool lb_kernel_query_find(struct lb_kernel_query *query, uint64_t address, const char **name,
			  const char **module)
{
	const struct function *known = query->known.items;
	size_t rank = LB_COUNT_BEFORE(query->known.count, i, known[i].start <= address);
	struct function function = rank ? known[rank - 1] : (struct function){0};

	if (address - function.start >= function.size) {
		if (!look_up(query, address, &function))
			return false;
		remember(query, function, rank);
	}
	*name = lb_strings_get(&query->names, function.name);
	*module = function.module ? lb_strings_get(&query->names, function.module) : NULL;
	return true;
}
