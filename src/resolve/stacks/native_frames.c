#include "resolve/stacks/native_frames.h"

#include "base/text.h"
#include "resolve/files/binary_cache.h"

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
static struct lb_frame make_frame(struct lb_native_frames *frames, lb_id module, uint64_t offset,
				  const char *name, const char *stand_in, uint64_t start)
{
	char unnamed[MAX_STAND_IN + sizeof("+0x") + 2 * sizeof(start)];

	if (!name)
		make_up_name(unnamed, stand_in, start);
	return (struct lb_frame){
		.offset = frames->functions_only ? 0 : offset,
		.module = module,
		.function = lb_add_string(frames->catalog, name ? name : unnamed),
		.flags = name ? 0 : LB_FRAME_UNNAMED,
	};
}

void lb_native_frames_forget(struct lb_native_frames *frames)
{
	lb_map_release(&frames->tags);
	lb_map_release(&frames->by_offset);
	lb_map_release(&frames->functions);
}

static void add_module(struct lb_native_frames *frames, struct lb_file *file,
		       const struct lb_binary *binary)
{
	struct lb_catalog *catalog = frames->catalog;
	struct lb_module module = {
		.path = lb_add_string(catalog, file->path),
		.build_id = lb_add_string(catalog,
					  binary ? lb_binary_build_id(binary) : file->build_id),
		.kind = binary && file->kind == LB_MODULE_ANONYMOUS ? LB_MODULE_FILE : file->kind,
	};

	if (frames->generation != catalog->generation) {
		lb_native_frames_forget(frames);
		frames->generation = catalog->generation;
	}
	file->module = lb_add_module(catalog, module);

	/* The module alone will not do: two binaries can have one path and one build id. */
	uint64_t key = (uint64_t)file->module << 32 | lb_file_binary_serial(file);
	uint32_t next_tag = frames->tags.count + 1;

	file->frame_tag = lb_map_get(&frames->tags, key);
	if (!file->frame_tag && next_tag < MAX_TAG && lb_map_put(&frames->tags, key, next_tag))
		file->frame_tag = next_tag;
	file->generation = catalog->generation;
}

static struct lb_frame describe(struct lb_native_frames *frames, const struct lb_file *file,
				struct lb_binary *binary, uint64_t offset)
{
	const char *name = binary ? lb_binary_name(binary, offset) : NULL;
	uint64_t start = binary && !name ? lb_binary_function_start(binary, offset) : offset;
	struct lb_frame frame =
		make_frame(frames, file->module, offset, name, lb_base_name(file->path), start);

	if (binary)
		frame.flags |= (uint32_t)lb_binary_layout_hash(binary) << LB_FRAME_LAYOUT_SHIFT;
	if (file->language)
		frame.flags |= LB_FRAME_RUNTIME | file->language << LB_FRAME_LANGUAGE_SHIFT;
	return frame;
}

/* Adds `frame`, which may be that of another offset in the same function. */
static lb_id add_at(struct lb_native_frames *frames, struct lb_binary *binary,
		    struct lb_frame frame, uint64_t offset)
{
	uint64_t address;

	if (frames->functions_only)
		return lb_add_frame(frames->catalog, frame);
	frame.offset = offset;
	frame.bias = 0;
	frame.flags &= ~LB_FRAME_HAS_BIAS;
	/* A debug file knows addresses, and no longer knows where in the binary they were. */
	if (binary && lb_binary_address(binary, offset, &address) &&
	    address - offset <= UINT32_MAX) {
		frame.bias = address - offset;
		frame.flags |= LB_FRAME_HAS_BIAS;
	}
	return lb_add_frame(frames->catalog, frame);
}

static uint64_t tagged(const struct lb_file *file, uint64_t number)
{
	return (uint64_t)file->frame_tag << OFFSET_BITS | number;
}

/* A frame that was made while this rose lacks something for now, and is not to be remembered. */
static uint64_t late_replies(const struct lb_file *file)
{
	return file->owner->parsers.late_replies;
}

/* Most new offsets are in a function that has been named before. */
static lb_id add_new_frame(struct lb_native_frames *frames, const struct lb_file *file,
			   struct lb_binary *binary, uint64_t offset)
{
	uint64_t late = late_replies(file);
	uint64_t function = binary ? lb_binary_function_key(binary, offset) : offset * 2;
	lb_id sibling = lb_map_get(&frames->functions, tagged(file, function));

	if (sibling && frames->functions_only)
		return sibling;
	if (sibling)
		return add_at(frames, binary, *lb_get_frame(frames->catalog, sibling), offset);

	struct lb_frame frame = describe(frames, file, binary, offset);
	lb_id id = add_at(frames, binary, frame, offset);

	/* A symbol without a usable name can span several unwind entries. */
	if (id && late == late_replies(file) && !(function & 1 && frame.flags & LB_FRAME_UNNAMED))
		lb_map_put(&frames->functions, tagged(file, function), id);
	return id;
}

static lb_id file_frame(struct lb_native_frames *frames, const struct lb_file *file,
			struct lb_binary *binary, uint64_t offset)
{
	if (!file->frame_tag || offset >> (OFFSET_BITS - 1))
		return add_at(frames, binary, describe(frames, file, binary, offset), offset);
	/* A table of all offsets would cost more in misses of the cache than it saved. */
	if (frames->functions_only)
		return add_new_frame(frames, file, binary, offset);

	lb_id frame = lb_map_get(&frames->by_offset, tagged(file, offset));
	uint64_t late = late_replies(file);

	if (!frame && (frame = add_new_frame(frames, file, binary, offset)) &&
	    late == late_replies(file))
		lb_map_put(&frames->by_offset, tagged(file, offset), frame);
	return frame;
}

lb_id lb_native_frame(struct lb_native_frames *frames, const struct lb_mapping *mapping,
		      struct lb_binary *binary, uint64_t address)
{
	struct lb_file *file = mapping->file;

	if (file->generation != frames->catalog->generation)
		add_module(frames, file, binary);
	return file_frame(frames, file, binary, address - mapping->start + mapping->file_offset);
}

uint64_t lb_native_frame_key(const struct lb_native_frames *frames,
			     const struct lb_mapping *mapping, uint64_t address)
{
	const struct lb_file *file = mapping->file;
	uint64_t offset = address - mapping->start + mapping->file_offset;

	if (file->generation != frames->catalog->generation || !file->frame_tag || !file->cached ||
	    !file->cached->binary || offset >> (OFFSET_BITS - 1))
		return 0;
	return tagged(file, offset);
}

lb_id lb_frame_without_binary(struct lb_native_frames *frames, const struct lb_mapping *mapping,
			      uint64_t address, const char *name)
{
	if (mapping && mapping->file->generation != frames->catalog->generation)
		add_module(frames, mapping->file, NULL);
	return lb_add_frame(frames->catalog,
			    make_frame(frames, mapping ? mapping->file->module : 0, address, name,
				       mapping ? "[anon]" : "[unknown]", address));
}
