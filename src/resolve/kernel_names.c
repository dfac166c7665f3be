#include "resolve/kernel_names.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

/* Reading kallsyms takes the kernel about 0.1 s, so after a first few, reads are spaced out. */
#define READ_INTERVAL (20 * LB_SECOND)
#define READ_BURST 5
#define MAX_MODULE_LIST_SIZE LB_MIB

/* Of each line, "NAME SIZE USERS DEPENDENTS STATE ADDRESS", the middle changes all the time. */
static uint64_t hash_modules(void)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer list = {0};
	uint64_t hash = 0;

	if (!lb_read_file(AT_FDCWD, "/proc/modules", MAX_MODULE_LIST_SIZE, &list) || !list.size)
		return 0;
	for (const char *line = lb_buffer_text(&list), *end; (end = strchr(line, '\n'));
	     line = end + 1) {
		const char *address = memmem(line, end - line, " 0x", 3);

		hash = lb_hash_u64(hash ^ lb_hash_bytes(line, strcspn(line, " ")));
		hash = lb_hash_u64(hash ^ (address ? strtoull(address, NULL, 16) : 0));
	}
	return hash;
}

static void read_symbols(struct lb_kernel_names *names)
{
	LB_AUTOCLOSE int fd = lb_open("/proc/kallsyms", O_RDONLY);
	struct lb_kernel_symbols *symbols = NULL;
	struct lb_error *error = fd < 0 ? lb_error_os(errno, "cannot read /proc/kallsyms")
					: lb_kernel_symbols_read(fd, &symbols);

	names->read_at = lb_now();
	names->rested_at = LB_MAX(names->rested_at, names->read_at) + READ_INTERVAL;
	if (lb_note_error(names->notes, lb_error_prefix(error, "kernel frames have no names")))
		return;
	if (!lb_kernel_symbols_count(symbols))
		lb_note(names->notes, "kernel frames have no names: kernel.kptr_restrict hides "
				      "their addresses; lower it, or grant CAP_SYSLOG");
	lb_kernel_symbols_free(names->previous);
	names->previous = names->symbols;
	names->symbols = symbols;
	names->listed_modules = names->loaded_modules;
	names->expired = false;
}

static bool ensure_symbols(struct lb_kernel_names *names)
{
	if (!names->read_at) {
		names->loaded_modules = hash_modules();
		if (!names->hears_of_all_bpf)
			lb_bpf_programs_update(&names->programs, NULL, 0);
		read_symbols(names);
	}
	return names->symbols;
}

void lb_kernel_names_prepare(struct lb_kernel_names *names)
{
	ensure_symbols(names);
}

bool lb_kernel_names_advance(struct lb_kernel_names *names, uint64_t horizon)
{
	bool drop_previous = names->previous && names->expired;

	if (drop_previous)
		lb_kernel_symbols_free(LB_STEAL(names->previous));
	names->expired = horizon >= names->read_at;
	names->batch_start = names->batch_end;
	names->batch_end = horizon;
	names->checked_modules = names->checked_programs = false;
	return drop_previous;
}

static bool check_programs(struct lb_kernel_names *names)
{
	if (names->checked_programs || names->hears_of_all_bpf)
		return false;
	names->checked_programs = true;
	return lb_bpf_programs_update(&names->programs, names->symbols, names->batch_start);
}

static bool check_modules(struct lb_kernel_names *names)
{
	uint64_t before = names->loaded_modules;

	names->checked_modules = true;
	names->loaded_modules = hash_modules();
	if (names->loaded_modules == names->listed_modules ||
	    names->rested_at > lb_now() + READ_BURST * READ_INTERVAL)
		return names->loaded_modules != before;
	read_symbols(names);
	return true;
}

static bool is_module(const char *owner)
{
	return owner && strcmp(owner, "bpf") != 0;
}

bool lb_kernel_names_check(struct lb_kernel_names *names, uint64_t address)
{
	const char *name, *owner;

	if (!ensure_symbols(names))
		return false;

	bool changed = check_programs(names);

	if (names->checked_modules ||
	    (lb_kernel_symbols_find(names->symbols, address, &name, &owner) && !is_module(owner)))
		return changed;
	return check_modules(names) || changed;
}

bool lb_kernel_names_find(struct lb_kernel_names *names, uint64_t address, const char **name,
			  const char **module)
{
	const char *old_name, *old_module;

	if (!ensure_symbols(names))
		return false;

	bool found = lb_kernel_symbols_find(names->symbols, address, name, module);

	/* The sample may be from before or after the change: two different answers make none. */
	if (names->previous &&
	    lb_kernel_symbols_find(names->previous, address, &old_name, &old_module)) {
		if (found &&
		    (strcmp(*name, old_name) != 0 || strcmp(*module ?: "", old_module ?: "") != 0))
			return false;
		*name = old_name;
		*module = old_module;
		found = true;
	}
	return found && (!is_module(*module) || names->loaded_modules == names->listed_modules);
}

static void announce_to(struct lb_kernel_symbols *symbols, uint64_t start, uint64_t end,
			const char *name)
{
	if (symbols && name)
		lb_kernel_symbols_add(symbols, start, end - start, name, "bpf");
	else if (symbols)
		lb_kernel_symbols_remove(symbols, start);
}

void lb_kernel_names_announce(struct lb_kernel_names *names, uint64_t start, uint64_t end,
			      const char *name)
{
	ensure_symbols(names);
	announce_to(names->symbols, start, end, name);
	announce_to(names->previous, start, end, name);
}

void lb_kernel_names_release(struct lb_kernel_names *names)
{
	lb_bpf_programs_release(&names->programs);
	lb_kernel_symbols_free(names->symbols);
	lb_kernel_symbols_free(names->previous);
}
