#include "import/perf_data/kernel_query.h"

#include <stdio.h>

#include "base/text.h"
#include "binary/code_ranges.h"
#include "import/perf_data/symbol_program.h"
#include "resolve/kernel/kallsyms.h"

struct lb_kernel_query {
	struct lb_symbol_program program;
	struct lb_range text[2];     /* of the kernel proper: the rest is its data */
	struct lb_code_ranges known; /* "NAME" or "NAME\tMODULE" */
	char found[LB_SYMBOL_TEXT_SIZE];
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
	lb_code_ranges_release(&query->known);
	free(query);
}

bool lb_kernel_query_failed(const struct lb_kernel_query *query)
{
	return query->program.failed;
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
static void choose_alias(struct lb_kernel_query *query, uint64_t start,
			 char name[LB_SYMBOL_TEXT_SIZE])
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
	char alias[LB_SYMBOL_TEXT_SIZE];

	for (size_t i = 0; i < LB_COUNT(aliases); i++) {
		if (!lb_starts_with(name, aliases[i].prefix))
			continue;
		snprintf(alias, sizeof(alias), "%s%s", aliases[i].better,
			 name + strlen(aliases[i].prefix));
		if (lb_kernel_query_address(query, alias) == start)
			lb_copy_text(name, LB_SYMBOL_TEXT_SIZE, alias);
		return;
	}
}

/* Leaves the answer in `found`, in the form in which `known` has it. */
static bool look_up(struct lb_kernel_query *query, uint64_t address)
{
	char *rest = lb_symbol_program_describe(&query->program, address);
	const char *name = strsep(&rest, "+");
	char module[64] = "";

	if (!rest || lb_kernel_symbol_is_filler(name))
		return false;

	uint64_t start = address - strtoull(rest, &rest, 16);
	uint64_t size = *rest == '/' ? strtoull(rest + 1, &rest, 16) : 0;

	if (lb_starts_with(rest, " ["))
		lb_copy_text(module, LB_MIN(sizeof(module), 1 + strcspn(rest + 2, " ]")), rest + 2);
	else if (lb_starts_with(name, "bpf_") && !is_in_text(query, address))
		strcpy(module, "bpf");
	else if (!is_in_text(query, address))
		return false;
	/* So large a gap is no function: one that lies there has no symbol. */
	if (size > LB_MAX_KERNEL_FUNCTION_SIZE)
		size = LB_SMALLEST_PAGE - start % LB_SMALLEST_PAGE;
	if (address - start >= size)
		return false;
	snprintf(query->found, sizeof(query->found), "%.512s%s%s", name, *module ? "\t" : "",
		 module);
	if (!*module)
		choose_alias(query, start, query->found);
	lb_code_ranges_add(&query->known, start, size, query->found);
	return true;
}

bool lb_kernel_query_find(struct lb_kernel_query *query, uint64_t address, const char **name,
			  const char **module)
{
	const char *known = lb_code_ranges_find(&query->known, address);
	char *rest = query->found;

	if (known)
		lb_copy_text(query->found, sizeof(query->found), known);
	else if (!look_up(query, address))
		return false;
	*name = strsep(&rest, "\t");
	*module = rest;
	return true;
}
