#include "elf/unwind/uncovered.h"

#include "base/text.h"
#include "elf/elf_file.h"
#include "elf/unwind/entry_code.h"
#include "elf/unwind/shrink.h"

#define MAX_BARE_SIZE (4 * LB_MIB) /* the whole of musl is an eighth of that */
#define MAX_BARE_SPANS 1024
#define USUAL_ALIGNMENT 16 /* of a function */
#define LARGEST_ALIGNMENT 64
#define ARM64_PLT_HEADER 32

static const char *const plt_names[LB_PLT_SECTIONS] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

static struct lb_cursor read_entry_code(struct lb_elf_file *file)
{
	uint64_t entry = file->header.e_entry;

	return lb_elf_keep_loaded(file, entry, entry ? LB_MAX_ENTRY_CODE : 0);
}

/* musl's shared library is also its loader, so it starts as a static program does. */
bool lb_uncovered_reads_text(struct lb_elf_file *file)
{
	return lb_entry_code_is_x86_musl(read_entry_code(file));
}

/* All zeroes where there is no such section. */
static struct lb_extent extent_of(const struct lb_elf_file *file, const char *name)
{
	const struct lb_elf_section *section = lb_elf_find_section(file, name);

	return section ? (struct lb_extent){section->header.sh_addr, section->header.sh_size}
		       : (struct lb_extent){0};
}

/* `symbols` is NULL for musl, where any gap that can hold a function is taken to. */
static bool is_worth_keeping(struct lb_symbol_table *symbols, uint64_t start, uint64_t end)
{
	uint64_t size = lb_sub_or_zero(end, start);
	bool may_be_padding = size < LB_MIN(end & -end, LARGEST_ALIGNMENT);

	if (!symbols)
		return size >= USUAL_ALIGNMENT;
	if (!size || (may_be_padding && size < USUAL_ALIGNMENT))
		return false;
	if (may_be_padding)
		return lb_symbol_table_find(symbols, start + (-start % USUAL_ALIGNMENT));

	const struct lb_symbol *symbol = lb_symbol_table_find(symbols, start + size / 2);
	const char *name = symbol ? lb_symbol_table_name(symbols, symbol) : NULL;

	/* V8 has a megabyte of these, which keep frame pointers and move their return addresses. */
	return !name || !(lb_starts_with(name, "Builtins_") || strstr(name, "embedded_blob"));
}

static bool add_gap(struct lb_bare_code *code, struct lb_elf_file *file,
		    struct lb_symbol_table *symbols, uint64_t start, uint64_t end)
{
	uint64_t size = lb_sub_or_zero(end, start);

	if (size > MAX_BARE_SIZE - code->size || code->spans.count == MAX_BARE_SPANS ||
	    !is_worth_keeping(symbols, start, end))
		return true;
	return lb_bare_code_add(
		code, (struct lb_code_span){start, lb_elf_keep_loaded(file, start, size)});
}

static bool load_bare_code(struct lb_bare_code *code, struct lb_elf_file *file,
			   const struct lb_cfi *covered, struct lb_symbol_table *symbols)
{
	struct lb_extent text = extent_of(file, ".text");
	uint64_t start = text.address, end = text.address + text.size;
	struct lb_cfi_entry entry;

	if (!text.size)
		return true;
	while (lb_cfi_find_next(covered, start - 1, &entry) && entry.start < end) {
		if (!add_gap(code, file, symbols, start, entry.start))
			return false;
		start = entry.end;
	}
	return add_gap(code, file, symbols, start, end);
}

/*
 * The compiler's start-up files give these no rules. Their first instruction is often the first to
 * run in its page, so that is where they are sampled: in a page fault.
 */
static void load_hooks(struct lb_uncovered *uncovered, struct lb_elf_file *file, const char *code,
		       const char *array)
{
	struct lb_extent function = extent_of(file, code), list = extent_of(file, array);
	struct lb_cursor addresses = lb_elf_keep_loaded(
		file, list.address, LB_MIN(list.size, (LB_MAX_LOADER_HOOKS / 2 - 1) * 8));

	if (function.size)
		uncovered->hooks[uncovered->hook_count++] = function.address;
	while (lb_cursor_left(&addresses) >= 8)
		uncovered->hooks[uncovered->hook_count++] = lb_cursor_u64(&addresses);
}

bool lb_uncovered_load(struct lb_uncovered *uncovered, struct lb_elf_file *file,
		       const struct lb_abi *abi, const struct lb_cfi *covered)
{
	struct lb_cursor entry_code = read_entry_code(file);

	uncovered->abi = abi;
	uncovered->entry_code =
		(struct lb_extent){file->header.e_entry, lb_entry_code_size(abi->arch, entry_code)};
	for (size_t i = 0; i < LB_PLT_SECTIONS; i++)
		uncovered->plts[i] = extent_of(file, plt_names[i]);
	load_hooks(uncovered, file, ".init", ".init_array");
	load_hooks(uncovered, file, ".fini", ".fini_array");
	uncovered->is_musl = abi->arch == LB_ARCH_X86_64 && lb_entry_code_is_x86_musl(entry_code);
	return !uncovered->is_musl || (load_bare_code(&uncovered->bare_code, file, covered, NULL) &&
				       lb_bare_code_finish(&uncovered->bare_code));
}

bool lb_uncovered_load_assembly(struct lb_uncovered *uncovered, struct lb_elf_file *file,
				const struct lb_cfi *covered, struct lb_symbol_table *symbols)
{
	if (!uncovered->abi || uncovered->abi->arch != LB_ARCH_X86_64 || uncovered->is_musl)
		return true;
	uncovered->bare_code.is_hand_written = true;
	return load_bare_code(&uncovered->bare_code, file, covered, symbols);
}

/*
 * A stub only jumps. While it is being bound it also pushes: on x86-64 a number, which cannot be
 * mistaken for a caller, and on arm64 two registers, in the first stub.
 */
static bool is_in_stub(const struct lb_uncovered *uncovered, struct lb_lookup *lookup)
{
	if (uncovered->abi->arch == LB_ARCH_ARM64 &&
	    lb_lookup_within(lookup, uncovered->plts[0].address + 1, ARM64_PLT_HEADER - 1))
		return false;
	for (size_t i = 0; i < LB_PLT_SECTIONS; i++)
		if (lb_lookup_within(lookup, uncovered->plts[i].address, uncovered->plts[i].size))
			return true;
	return false;
}

static bool is_hook(const struct lb_uncovered *uncovered, struct lb_lookup *lookup)
{
	for (size_t i = 0; i < uncovered->hook_count; i++)
		if (lb_lookup_within(lookup, uncovered->hooks[i], 1))
			return true;
	return false;
}

static struct lb_rule rule_at_function_entry(const struct lb_abi *abi)
{
	struct lb_rule rule = {.kind = LB_RULE_OFFSETS, .cfa_register = abi->sp};

	if (abi->arch == LB_ARCH_X86_64) {
		rule.cfa_offset = 8;
		rule.saved = LB_REGISTER_BIT(LB_X86_IP);
		rule.depth = 1;
	}
	return rule;
}

struct lb_rule lb_uncovered_rule(const struct lb_uncovered *uncovered, struct lb_lookup *lookup,
				 bool in_call, struct lb_row *row, size_t *work)
{
	const struct lb_bare_code *code = &uncovered->bare_code;
	struct lb_cursor bare = lb_bare_code_at(code, lookup->address);
	bool has_no_frame = is_in_stub(uncovered, lookup) || is_hook(uncovered, lookup);

	/* These depend on `in_call`, which the addresses around it need not share. */
	if (has_no_frame || uncovered->is_musl)
		lb_lookup_pin(lookup);
	if (has_no_frame && !in_call)
		return rule_at_function_entry(uncovered->abi);
	if (!uncovered->is_musl || !lb_cursor_left(&bare))
		return (struct lb_rule){.kind = LB_RULE_NONE};
	if (!lb_bare_code_row(code, lookup->address + in_call, in_call, row, work))
		return (struct lb_rule){.kind = LB_RULE_NO_RECORD};
	return lb_rule_from_row(uncovered->abi, row);
}

static bool is_kept(const struct lb_bare_code *code, struct lb_lookup *lookup)
{
	lb_vector_for_each(span, &code->spans)
		if (lb_lookup_within(lookup, span->address, lb_cursor_left(&span->bytes)))
			return true;
	return false;
}

struct lb_rule lb_uncovered_infer(struct lb_uncovered *uncovered, struct lb_lookup *lookup,
				  bool in_call, size_t *work)
{
	struct lb_bare_code *code = &uncovered->bare_code;
	struct lb_rule none = {.kind = LB_RULE_NONE}, rule;
	struct lb_row row;

	if (uncovered->is_musl || !is_kept(code, lookup))
		return none;
	lb_lookup_pin(lookup);
	if (!uncovered->is_analysed && !(uncovered->is_analysed = lb_bare_code_finish(code)))
		return none;
	if (!lb_bare_code_row(code, lookup->address + in_call, in_call, &row, work))
		return none;
	rule = lb_rule_from_row(uncovered->abi, &row);
	return rule.kind == LB_RULE_OFFSETS ? rule : none;
}
