#include "capture/bpf/kernel_types.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/collections/map.h"
#include "base/io/file.h"

static struct btf *kernel;
static int file = -1;

struct selection {
	struct btf *types;
	struct lb_map ids; /* in `types`, by the kernel's */
	bool failed;
};

struct lb_error *lb_kernel_types(const struct btf **types)
{
	if (!kernel)
		kernel = btf__parse_raw("/sys/kernel/btf/vmlinux");
	*types = kernel;
	return kernel ? NULL : lb_error_os(errno, "cannot read the kernel's BTF");
}

struct lb_error *lb_kernel_types_file(const char **path)
{
	static char link[32];

	if (file < 0)
		file = memfd_create("lookback-types", MFD_CLOEXEC);
	if (file < 0)
		return lb_error_os(errno, "cannot make a file for the kernel's types");
	snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
	*path = link;
	return NULL;
}

/* A hash of the name without its ___flavour, or 0 if no relocation can start from the type. */
static uint64_t key_of(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!type->name_off ||
	    !(btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
		return 0;

	const char *name = btf__name_by_offset(btf, type->name_off);
	const char *flavour = strstr(name, "___");

	return lb_hash_bytes(name, flavour ? (size_t)(flavour - name) : strlen(name)) | 1;
}

/* Copies a type, which still refers to others by the kernel's ids. Gives its new id. */
static uint32_t select_type(struct selection *selection, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(kernel, id);
	int copy = lb_map_get(&selection->ids, id);

	if (copy || !id || btf_is_func_proto(type))
		return copy;
	copy = btf__add_type(selection->types, kernel, type);
	if (copy > 0 && lb_map_put(&selection->ids, id, copy))
		return copy;
	selection->failed = true;
	return 0;
}

/* Where a type refers to its nth part. NULL past the last. Adding a type moves them all. */
static uint32_t *part_of(struct btf *btf, uint32_t id, unsigned nth)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

	if (btf_is_composite(type))
		return nth < btf_vlen(type) ? &btf_members(type)[nth].type : NULL;
	if (btf_is_array(type) && nth < 2)
		return nth ? &btf_array(type)->index_type : &btf_array(type)->type;
	return !nth && (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type)) ? &type->type
										      : NULL;
}

static void select_parts(struct selection *selection, uint32_t id)
{
	bool is_pointer = btf_is_ptr(btf__type_by_id(selection->types, id));
	const uint32_t *part;

	for (unsigned nth = 0; (part = part_of(selection->types, id, nth)); nth++) {
		uint32_t copy = is_pointer ? 0 : select_type(selection, *part);

		*part_of(selection->types, id, nth) = copy;
	}
}

static bool select_for(struct selection *selection, const struct btf *program)
{
	LB_CLEANUP(lb_map_release) struct lb_map wanted = {0};

	for (uint32_t id = 1; id < btf__type_cnt(program); id++) {
		uint64_t key = key_of(program, id);

		if (key && !lb_map_put(&wanted, key, true))
			return false;
	}
	for (uint32_t id = 1, count = btf__type_cnt(kernel); id < count; id++) {
		uint64_t key = key_of(kernel, id);

		if (key && lb_map_get(&wanted, key))
			select_type(selection, id);
	}
	for (uint32_t id = 1; id < btf__type_cnt(selection->types); id++)
		select_parts(selection, id);
	return !selection->failed;
}

static void release_selection(struct selection *selection)
{
	btf__free(selection->types);
	lb_map_release(&selection->ids);
}

struct lb_error *lb_kernel_types_fill_file(const struct btf *of_program)
{
	LB_CLEANUP(release_selection) struct selection selection = {btf__new_empty()};
	const struct btf *all;
	const void *bytes = NULL;
	uint32_t size;

	LB_TRY(lb_kernel_types(&all));
	if (selection.types && select_for(&selection, of_program))
		bytes = btf__raw_data(selection.types, &size);
	if (!bytes)
		return lb_error_no_memory();
	if (ftruncate(file, 0) < 0 || !lb_write_all_at(file, bytes, size, 0))
		return lb_error_os(errno, "cannot write the kernel's types");
	return NULL;
}

void lb_kernel_types_forget(void)
{
	btf__free(LB_STEAL(kernel));
	if (file >= 0)
		close(file);
	file = -1;
}
