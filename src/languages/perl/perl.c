/* Perl 5, built with threads and for glibc: recognises it, and names what walker.h has found. */
#include <stdio.h>

#include "languages/perl/walker.h"
#include "languages/walk/merge.h"

#define LOOP "Perl_runops_standard"
#define KEY_IS_UTF8 1

/* From each version's headers: PL_curcop and PL_curstackinfo, in an interpreter of that size. */
static const struct layout {
	uint8_t version;
	uint16_t size, statement, stack;
} layouts[] = {
	{32, 3792, 224, 240},
	{36, 3768, 208, 224},
	{44, 3776, 208, 224},
};

static uint8_t byte_at(struct lb_vm *vm, const char *symbol)
{
	return lb_memory_u8(vm->memory, lb_vm_symbol(vm, symbol).address);
}

static enum lb_vm_status prepare(struct lb_vm *vm)
{
	uint64_t failures = lb_memory_failures(vm->memory);
	uint64_t stated_size = lb_vm_symbol(vm, "PL_interp_size").address;
	uint16_t size = stated_size ? lb_memory_u16(vm->memory, stated_size) : 0;
	unsigned version = byte_at(vm, "PL_version");
	/* musl has no symbol versions. */
	const char *lack = !lb_vm_symbol(vm, "PL_thr_key").address    ? " without threads"
			   : !lb_vm_symbol(vm, ".gnu.version_r").size ? " without glibc"
								      : "";

	snprintf(vm->version, sizeof(vm->version), "%u.%u.%u%s", byte_at(vm, "PL_revision"),
		 version, byte_at(vm, "PL_subversion"), lack);
	if (lb_memory_failures(vm->memory) != failures)
		return LB_VM_NOT_YET;
	/* Most options that move a field also change the size. */
	for (const struct layout *each = layouts; each < layouts + LB_COUNT(layouts); each++)
		if (each->version == version && each->size == size && !*lack &&
		    vm->arch == LB_ARCH_X86_64) {
			*(struct layout *)vm->binary_state = *each;
			return LB_VM_READY;
		}
	return LB_VM_UNSUPPORTED;
}

/* It reads nothing, so it serves a process that has not begun to run, or has already ended. */
static enum lb_vm_status attach(struct lb_vm *vm)
{
	const struct layout *layout = vm->binary_state;
	struct lb_perl_entry entry = {lb_vm_symbol(vm, "PL_thr_key").address,
				      lb_vm_symbol(vm, "PL_curinterp").address, layout->statement,
				      layout->stack, layout->version >= 36};

	*(struct lb_vm_symbol *)vm->state = lb_vm_symbol(vm, LOOP);
	memcpy(vm->bpf_entry, &entry, sizeof(entry));
	vm->bpf_entry_size = sizeof(entry);
	return LB_VM_READY;
}

static bool is_loop(const struct lb_vm *vm, uint64_t address)
{
	const struct lb_vm_symbol *loop = vm->state;

	return address - loop->address < loop->size;
}

/* A key is Latin-1 wherever it can be. One that was cut has lost its flags, and is left as it is.
 */
static char *put_key(char *out, const struct lb_walk_parts *parts, enum lb_perl_part which)
{
	const uint8_t *bytes = parts->at[which].bytes;
	size_t size = LB_MIN(parts->at[which].header.size, PERL_MAX_TEXT);
	size_t length = strnlen((const char *)bytes, size);
	bool is_latin1 = length + 2 == size && !(bytes[length + 1] & KEY_IS_UTF8);

	for (size_t i = 0; i < length; i++)
		if (is_latin1 && bytes[i] >= 0x80) {
			*out++ = 0xc0 | bytes[i] >> 6;
			*out++ = bytes[i] & 0xbf;
		} else {
			*out++ = bytes[i];
		}
	*out = 0;
	return out;
}

static struct lb_vm_code *define(struct lb_vm *vm, uint64_t identity,
				 const struct lb_walk_parts *parts)
{
	char function[4 * PERL_MAX_TEXT + sizeof("::")], file[PERL_MAX_TEXT + 1];

	if (parts->count != LB_PERL_PARTS)
		return NULL;

	const struct lb_walk_part *path = &parts->at[LB_PERL_FILE].header;
	char *end = put_key(function, parts, LB_PERL_PACKAGE);

	if (parts->at[LB_PERL_NAME].header.size)
		put_key(stpcpy(end, *function ? "::" : ""), parts, LB_PERL_NAME);
	else
		stpcpy(function, path->form == PERL_EVAL ? "(eval)" : "(main)");
	*(char *)mempcpy(file, parts->at[LB_PERL_FILE].bytes, LB_MIN(path->size, PERL_MAX_TEXT)) =
		0;
	return lb_vm_remember(vm, identity, function, file, NULL, 0);
}

static const struct lb_walker walker = {
	perl_step, perl_describe, define, lb_walk_position_as_line, is_loop, .counts_loops = true};

static void merge(struct lb_vm *vm, struct lb_vm_stack *stack)
{
	lb_walk_merge(vm, stack, &walker, LB_LANGUAGE_PERL);
}

const struct lb_vm_reader lb_perl_reader = {
	.name = "Perl",
	.language = LB_LANGUAGE_PERL,
	.markers = (const char *const[]){"PL_revision", NULL},
	.symbols = (const char *const[]){"PL_revision", "PL_version", "PL_subversion",
					 "PL_interp_size", "PL_thr_key", "PL_curinterp",
					 ".gnu.version_r", LOOP, NULL},
	.binary_state_size = sizeof(struct layout),
	.state_size = sizeof(struct lb_vm_symbol),
	.needs_bpf = true,
	.prepare = prepare,
	.attach = attach,
	.merge = merge,
};
