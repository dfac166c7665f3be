#include "resolve/kernel/names.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/io/file.h"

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

	names->previous_since = names->listed_since;
	names->listed_since = lb_now();
	lb_rate_charge(&names->reads, names->listed_since, READ_INTERVAL);
	if (lb_note_error_as(names->notes, names->symbols ? LB_NOTE_FAILURE : LB_NOTE_HOST,
			     lb_error_prefix(error, "kernel frames have no names")))
		return;
	if (!lb_kernel_symbols_count(symbols))
		lb_note_as(names->notes, LB_NOTE_HOST,
			   "kernel frames have no names: kernel.kptr_restrict hides "
			   "their addresses; lower it, or grant CAP_SYSLOG");
	names->previous = names->symbols;
	names->symbols = symbols;
	names->listed_modules = names->loaded_modules;
}

static bool ensure_symbols(struct lb_kernel_names *names)
{
	if (!names->listed_since) {
		names->loaded_modules = hash_modules();
		read_symbols(names);
	}
	return names->symbols;
}

void lb_kernel_names_prepare(struct lb_kernel_names *names)
{
	ensure_symbols(names);
}

void lb_kernel_names_advance(struct lb_kernel_names *names, uint64_t horizon)
{
	if (names->batch_end >= names->listed_since)
		lb_kernel_symbols_free(LB_STEAL(names->previous));
	names->batch_end = horizon;
	names->checked_modules = names->checked_programs = false;
}

static bool check_programs(struct lb_kernel_names *names, uint64_t address)
{
	if (names->hears_of_all_bpf)
		return false;

	bool any_came = !names->checked_programs && lb_bpf_programs_update(&names->programs);

	names->checked_programs = true;
	return !lb_bpf_programs_confirm(&names->programs, address) || any_came;
}

static bool check_modules(struct lb_kernel_names *names)
{
	uint64_t before = names->loaded_modules;
	bool was_listed = before == names->listed_modules;

	names->checked_modules = true;
	names->loaded_modules = hash_modules();

	bool must_read = names->loaded_modules != names->listed_modules &&
			 lb_rate_allows(&names->reads, lb_now(), READ_BURST * READ_INTERVAL);

	if (!must_read && names->loaded_modules == before)
		return false;
	lb_kernel_symbols_free(LB_STEAL(names->previous));
	if (must_read)
		read_symbols(names);
	else
		names->listed_since = lb_now();
	if (!was_listed)
		lb_kernel_symbols_free(LB_STEAL(names->previous));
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

	bool changed = check_programs(names, address);

	if (names->checked_modules ||
	    (lb_kernel_symbols_find(names->symbols, address, &name, &owner) && !is_module(owner)))
		return changed;
	return check_modules(names) || changed;
}

uint64_t lb_kernel_names_changed_at(const struct lb_kernel_names *names)
{
	return LB_MAX(names->listed_since, names->programs.changed_at);
}

/* Between two lists, code that neither has may have been in the place of any that only one has. */
static bool was_there(struct lb_kernel_names *names, uint64_t address, uint64_t time,
		      const char *name, const char *module)
{
	const char *old_name, *old_module;

	return time >= names->listed_since ||
	       (names->previous && time >= names->previous_since &&
		lb_kernel_symbols_find(names->previous, address, &old_name, &old_module) &&
		strcmp(name, old_name) == 0 && strcmp(module, old_module ?: "") == 0);
}

static const char *full_name(struct lb_kernel_names *names, const struct lb_code_range *function)
{
	const char *name, *module;

	return lb_kernel_symbols_find(names->symbols, function->first, &name, &module) &&
			       lb_bpf_name_is_cut_from(function->name, name)
		       ? name
		       : function->name;
}

bool lb_kernel_names_find(struct lb_kernel_names *names, uint64_t address, uint64_t time,
			  const char **name, const char **module)
{
	const struct lb_code_range *function =
		lb_bpf_programs_find(&names->programs, address, time);

	if (!ensure_symbols(names))
		return false;
	if (function) {
		*name = full_name(names, function);
		*module = "bpf";
		return true;
	}
	if (!lb_kernel_symbols_find(names->symbols, address, name, module))
		return false;
	if (!*module)
		return true;

	bool up_to_date = is_module(*module) ? names->loaded_modules == names->listed_modules
					     : names->hears_of_all_bpf;

	return up_to_date && was_there(names, address, time, *name, *module);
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
