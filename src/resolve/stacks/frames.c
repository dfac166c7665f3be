#include "resolve/stacks/frames.h"

#include "base/text.h"

/* A frame is cached under its file's tag and its offset, packed into one key. */
#define OFFSET_BITS 40
#define MAX_TAG (1u << (64 - OFFSET_BITS))
#define MAX_STAND_IN 256

/* "STAND_IN+0xSTART". Most frames of a stripped binary need one, and printf() is slow at it. */
static void make_up_name(char *name, const char *stand_in, uint64_t start)
{
	name = stpcpy(mempcpy(name, stand_in, strnlen(stand_in, MAX_STAND_IN)), "+0x");
	for (int shift = (63 - __builtin_clzll(start | 1)) / 4 * 4; shift >= 0; shift -= 4)
		*name++ = "0123456789abcdef"[start >> shift & 15];
	*name = '\0';
}

/* Without a name, `stand_in` and `start` make one. */
static struct lb_frame make_frame(struct lb_resolver *resolver, lb_id module, uint64_t offset,
				  const char *name, const char *stand_in, uint64_t start)
{
	char unnamed[MAX_STAND_IN + sizeof("+0x") + 2 * sizeof(start)];

	if (!name)
		make_up_name(unnamed, stand_in, start);
	return (struct lb_frame){
		.offset = resolver->functions_only ? 0 : offset,
		.module = module,
		.function = lb_add_string(resolver->catalog, name ? name : unnamed),
		.flags = name ? 0 : LB_FRAME_UNNAMED,
	};
}

/* For code that no file backs. */
static lb_id add_loose_frame(struct lb_resolver *resolver, lb_id module, uint64_t address,
			     const char *name, const char *stand_in)
{
	return lb_add_frame(resolver->catalog,
			    make_frame(resolver, module, address, name, stand_in, address));
}

static void introduce_file(struct lb_resolver *resolver, struct lb_file *file,
			   const struct lb_binary *binary)
{
	struct lb_catalog *catalog = resolver->catalog;
	struct lb_module module = {
		.path = lb_add_string(catalog, file->path),
		.build_id = lb_add_string(catalog,
					  binary ? lb_binary_build_id(binary) : file->build_id),
		.kind = binary && file->kind == LB_MODULE_ANONYMOUS ? LB_MODULE_FILE : file->kind,
	};

	if (resolver->generation != catalog->generation) {
		lb_map_release(&resolver->frame_tags);
		lb_map_release(&resolver->frames);
		lb_map_release(&resolver->functions);
		resolver->generation = catalog->generation;
	}
	file->module = lb_add_module(catalog, module);

	/* The module alone will not do: two binaries can have one path and one build id. */
	uint64_t key = (uint64_t)file->module << 32 | lb_file_binary_serial(file);
	uint32_t next_tag = resolver->frame_tags.count + 1;

	file->frame_tag = lb_map_get(&resolver->frame_tags, key);
	if (!file->frame_tag && next_tag < MAX_TAG &&
	    lb_map_put(&resolver->frame_tags, key, next_tag))
		file->frame_tag = next_tag;
	file->generation = catalog->generation;
}

static struct lb_frame describe(struct lb_resolver *resolver, const struct lb_file *file,
				struct lb_binary *binary, uint64_t offset)
{
	const char *name = binary ? lb_binary_name(binary, offset) : NULL;
	uint64_t start = binary && !name ? lb_binary_function_start(binary, offset) : offset;
	struct lb_frame frame =
		make_frame(resolver, file->module, offset, name, lb_base_name(file->path), start);

	if (binary)
		frame.flags |= (uint32_t)lb_binary_layout_hash(binary) << LB_FRAME_LAYOUT_SHIFT;
	return frame;
}

/* Adds `frame`, which may be that of another offset in the same function. */
static lb_id add_at(struct lb_resolver *resolver, struct lb_binary *binary, struct lb_frame frame,
		    uint64_t offset)
{
	uint64_t address;

	if (resolver->functions_only)
		return lb_add_frame(resolver->catalog, frame);
	frame.offset = offset;
	frame.bias = 0;
	frame.flags &= ~LB_FRAME_HAS_BIAS;
	/* A debug file knows addresses, and no longer knows where in the binary they were. */
	if (binary && lb_binary_address(binary, offset, &address) &&
	    address - offset <= UINT32_MAX) {
		frame.bias = address - offset;
		frame.flags |= LB_FRAME_HAS_BIAS;
	}
	return lb_add_frame(resolver->catalog, frame);
}

static uint64_t tagged(const struct lb_file *file, uint64_t number)
{
	return (uint64_t)file->frame_tag << OFFSET_BITS | number;
}

/* Most new offsets are in a function that has been named before. */
static lb_id add_new_frame(struct lb_resolver *resolver, const struct lb_file *file,
			   struct lb_binary *binary, uint64_t offset)
{
	uint64_t function = binary ? lb_binary_function_key(binary, offset) : offset * 2;
	lb_id sibling = lb_map_get(&resolver->functions, tagged(file, function));

	if (sibling && resolver->functions_only)
		return sibling;
	if (sibling)
		return add_at(resolver, binary, *lb_get_frame(resolver->catalog, sibling), offset);

	struct lb_frame frame = describe(resolver, file, binary, offset);
	lb_id id = add_at(resolver, binary, frame, offset);

	/* A symbol without a usable name can span several unwind entries. */
	if (id && !(function & 1 && frame.flags & LB_FRAME_UNNAMED))
		lb_map_put(&resolver->functions, tagged(file, function), id);
	return id;
}

static lb_id file_frame(struct lb_resolver *resolver, const struct lb_file *file,
			struct lb_binary *binary, uint64_t offset)
{
	if (!file->frame_tag || offset >> (OFFSET_BITS - 1))
		return add_at(resolver, binary, describe(resolver, file, binary, offset), offset);
	/* A table of all offsets would cost more in misses of the cache than it saved. */
	if (resolver->functions_only)
		return add_new_frame(resolver, file, binary, offset);

	lb_id frame = lb_map_get(&resolver->frames, tagged(file, offset));

	if (!frame && (frame = add_new_frame(resolver, file, binary, offset)))
		lb_map_put(&resolver->frames, tagged(file, offset), frame);
	return frame;
}

static const char *jit_name(struct lb_resolver *resolver, const struct lb_thread *thread,
			    const struct lb_mapping *mapping, uint64_t address)
{
	struct lb_file_finder *finder = resolver->files.finder;

	return finder ? finder->jit_name(finder, thread->process->pid, mapping, address)
		      : lb_jits_name(&resolver->jits, thread, address);
}

lb_id lb_user_frame(struct lb_resolver *resolver, struct lb_thread *thread, uint64_t address)
{
	const struct lb_mapping *mapping = lb_mappings_find(thread->process->code, address);
	struct lb_binary *binary = mapping ? lb_file_binary(mapping->file) : NULL;

	resolver->fleeting_frames += !binary;
	if (!mapping)
		return add_loose_frame(resolver, 0, address, NULL, "[unknown]");

	struct lb_file *file = mapping->file;

	if (file->generation != resolver->catalog->generation)
		introduce_file(resolver, file, binary);
	if (!binary && file->kind == LB_MODULE_ANONYMOUS)
		return add_loose_frame(resolver, file->module, address,
				       jit_name(resolver, thread, mapping, address), "[anon]");
	return file_frame(resolver, file, binary, address - mapping->start + mapping->file_offset);
}
