#include "resolve/frames.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

/* A frame is cached under its file's tag and its offset, packed into one key. */
#define OFFSET_BITS 40
#define MAX_TAG (1u << (64 - OFFSET_BITS))

/* Without a name, `stand_in` and `start` make one. */
static struct lb_frame make_frame(struct lb_catalog *catalog, lb_id module, uint64_t offset,
				  const char *name, const char *stand_in, uint64_t start)
{
	char unnamed[320];

	if (!name)
		snprintf(unnamed, sizeof(unnamed), "%.256s+0x%" PRIx64, stand_in, start);
	return (struct lb_frame){
		.offset = offset,
		.module = module,
		.function = lb_add_string(catalog, name ? name : unnamed),
		.flags = name ? 0 : LB_FRAME_UNNAMED,
	};
}

/* For code that no file backs. */
static lb_id add_loose_frame(struct lb_catalog *catalog, lb_id module, uint64_t address,
			     const char *name, const char *stand_in)
{
	return lb_add_frame(catalog, make_frame(catalog, module, address, name, stand_in, address));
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

static lb_id describe(struct lb_catalog *catalog, const struct lb_file *file,
		      struct lb_binary *binary, uint64_t offset)
{
	const char *name = binary ? lb_binary_name(binary, offset) : NULL;
	uint64_t start = binary && !name ? lb_binary_function_start(binary, offset) : offset;
	struct lb_frame frame =
		make_frame(catalog, file->module, offset, name, lb_base_name(file->path), start);
	uint64_t address;

	/* A debug file knows addresses, and no longer knows where in the binary they were. */
	if (binary && lb_binary_address(binary, offset, &address) &&
	    address - offset <= UINT32_MAX) {
		frame.bias = address - offset;
		frame.flags |= LB_FRAME_HAS_BIAS;
	}
	return lb_add_frame(catalog, frame);
}

static lb_id file_frame(struct lb_resolver *resolver, const struct lb_file *file,
			struct lb_binary *binary, uint64_t offset)
{
	bool cacheable = file->frame_tag && !(offset >> OFFSET_BITS);
	uint64_t key = (uint64_t)file->frame_tag << OFFSET_BITS | offset;
	lb_id frame = cacheable ? lb_map_get(&resolver->frames, key) : 0;

	if (!frame && (frame = describe(resolver->catalog, file, binary, offset)) && cacheable)
		lb_map_put(&resolver->frames, key, frame);
	return frame;
}

static const char *jit_name(struct lb_resolver *resolver, const struct lb_thread *thread,
			    const struct lb_mapping *mapping, uint64_t address)
{
	struct lb_archive *archive = resolver->files.archive;

	return archive ? archive->jit_name(archive, thread->process->pid, mapping, address)
		       : lb_jits_name(&resolver->jits, thread, address);
}

lb_id lb_user_frame(struct lb_resolver *resolver, struct lb_thread *thread, uint64_t address)
{
	const struct lb_mapping *mapping = lb_mappings_find(thread->process->code, address);

	if (!mapping)
		return add_loose_frame(resolver->catalog, 0, address, NULL, "[unknown]");

	struct lb_file *file = mapping->file;
	struct lb_binary *binary = lb_file_binary(file);

	if (file->generation != resolver->catalog->generation)
		introduce_file(resolver, file, binary);
	if (!binary && file->kind == LB_MODULE_ANONYMOUS)
		return add_loose_frame(resolver->catalog, file->module, address,
				       jit_name(resolver, thread, mapping, address), "[anon]");
	return file_frame(resolver, file, binary, address - mapping->start + mapping->file_offset);
}
