#include "read/debug_info/enrich.h"

#include <sys/stat.h>

#include "base/shortage.h"
#include "elf/debug/debug_store.h"
#include "elf/debug/source_lines.h"
#include "elf/elf_file.h"
#include "model/event.h"
#include "read/debug_info/late_maps.h"

/* All that was found for one binary. A build id does not name one: programs can share it. */
struct build {
	struct lb_source_lines *lines; /* borrowed; NULL where there is no debug file */
	LB_VECTOR(GElf_Phdr) segments;
	bool sought_segments;
};

/* A run in `expansions`, outermost frame first. */
struct expansion {
	uint32_t first;
	uint32_t count;
};

struct rich_stack {
	lb_id stack;
	uint32_t depth; /* 0 until it is known */
};

struct lb_enricher {
	struct lb_catalog *catalog;
	struct lb_notes *notes;
	struct lb_debug_store *store;
	struct lb_late_maps late_maps;
	struct lb_map builds;	   /* by module and layout hash */
	struct lb_map debug_files; /* their lines, by device and inode */
	LB_VECTOR(struct expansion) by_frame;
	LB_VECTOR(lb_id) expansions;
	LB_VECTOR(struct rich_stack) by_stack;
	LB_VECTOR(lb_id) pending;
};

bool lb_has_debug_files(const lb_text_list *debug_paths)
{
	return debug_paths->count || lb_debuginfod_is_configured();
}

struct lb_error *lb_enricher_new(const lb_text_list *debug_paths, struct lb_catalog *catalog,
				 struct lb_notes *notes, struct lb_enricher **result)
{
	*result = NULL;
	if (!lb_has_debug_files(debug_paths))
		return NULL;

	LB_OWNED(lb_enricher) enricher = calloc(1, sizeof(*enricher));

	if (!enricher)
		return lb_error_no_memory();
	enricher->catalog = catalog;
	enricher->notes = notes;
	LB_TRY(lb_debug_store_new(debug_paths->items, debug_paths->count, notes, &enricher->store));
	enricher->late_maps = (struct lb_late_maps){catalog, enricher->store, notes};
	*result = LB_STEAL(enricher);
	return NULL;
}

void lb_enricher_free(struct lb_enricher *enricher)
{
	if (!enricher)
		return;
	lb_map_for_each(entry, &enricher->builds) {
		struct build *build = entry->pointer;

		lb_vector_release(&build->segments);
		free(build);
	}
	lb_map_release(&enricher->builds);
	lb_map_for_each(entry, &enricher->debug_files)
		lb_source_lines_free(entry->pointer);
	lb_map_release(&enricher->debug_files);
	lb_vector_release(&enricher->by_frame);
	lb_vector_release(&enricher->expansions);
	lb_vector_release(&enricher->by_stack);
	lb_vector_release(&enricher->pending);
	lb_late_maps_release(&enricher->late_maps);
	lb_debug_store_free(enricher->store);
	free(enricher);
}

static const char *path_of(const struct lb_enricher *enricher, struct lb_frame frame)
{
	return lb_get_string(enricher->catalog,
			     lb_get_module(enricher->catalog, frame.module)->path);
}

static int find_file(struct lb_enricher *enricher, struct lb_frame frame, enum lb_debug_need need)
{
	lb_id build_id = lb_get_module(enricher->catalog, frame.module)->build_id;

	return lb_debug_store_find(
		enricher->store, (struct lb_debug_query){lb_get_string(enricher->catalog, build_id),
							 need, path_of(enricher, frame),
							 frame.flags >> LB_FRAME_LAYOUT_SHIFT});
}

static void add_supplement(struct lb_enricher *enricher, struct lb_source_lines *lines,
			   const char *path)
{
	const char *build_id = lb_source_lines_supplement_id(lines);
	LB_AUTOCLOSE int fd = lb_debug_store_find(enricher->store,
						  (struct lb_debug_query){build_id, LB_NEED_DWARF});

	if (fd >= 0)
		lb_source_lines_supplement(lines, fd);
	else if (build_id[0])
		lb_note(enricher->notes,
			"no inlined functions for %s: its debug file needs the dwz file with build "
			"id %s",
			path, build_id);
}

static struct lb_source_lines *load_lines(struct lb_enricher *enricher, int fd, bool has_dwarf,
					  const char *path)
{
	struct lb_source_lines *lines = NULL;

	if (lb_note_error(enricher->notes,
			  lb_error_prefix(lb_source_lines_open(fd, &lines),
					  "cannot read the debug file of %s", path)))
		return NULL;
	if (has_dwarf && lb_source_lines_problem(lines))
		lb_note(enricher->notes, "no source lines for %s: %s", path,
			lb_source_lines_problem(lines));
	add_supplement(enricher, lines, path);
	return lines;
}

/* One library at many paths is loaded once. */
static struct lb_source_lines *find_lines(struct lb_enricher *enricher, struct lb_frame frame)
{
	LB_AUTOCLOSE int fd = find_file(enricher, frame, LB_NEED_DWARF);
	bool has_dwarf = fd >= 0;
	struct stat status;

	if (!has_dwarf)
		fd = find_file(enricher, frame, LB_NEED_SYMBOLS);
	if (fd < 0)
		return NULL;
	if (fstat(fd, &status) < 0) {
		lb_note_error(enricher->notes,
			      lb_error_os(errno, "cannot read the debug file of %s",
					  path_of(enricher, frame)));
		return NULL;
	}

	const uint64_t identity[] = {status.st_dev, status.st_ino};
	uint64_t key = lb_hash_bytes(identity, sizeof(identity));
	struct lb_source_lines *lines = lb_map_get_pointer(&enricher->debug_files, key);

	if (lines)
		return lines;
	lines = load_lines(enricher, fd, has_dwarf, path_of(enricher, frame));
	if (lines && lb_map_put_pointer(&enricher->debug_files, key, lines))
		return lines;
	lb_source_lines_free(lines);
	return NULL;
}

/* NULL without memory. */
static struct build *find_build(struct lb_enricher *enricher, struct lb_frame frame)
{
	uint64_t key = (uint64_t)frame.module << 32 | frame.flags >> LB_FRAME_LAYOUT_SHIFT;
	struct build *build = lb_map_get_pointer(&enricher->builds, key);

	if (build)
		return build;
	build = lb_watched(calloc(1, sizeof(*build)));
	if (!build || !lb_map_put_pointer(&enricher->builds, key, build)) {
		free(build);
		return NULL;
	}
	build->lines = find_lines(enricher, frame);
	return build;
}

static void load_segments(struct lb_enricher *enricher, struct build *build, struct lb_frame frame)
{
	LB_AUTOCLOSE int fd = find_file(enricher, frame, LB_NEED_LAYOUT);
	LB_OWNED(lb_elf_file) file = lb_elf_file_open_optional(fd);

	build->sought_segments = true;
	if (!file) {
		lb_note(enricher->notes,
			"%s was not at hand when it was recorded, so its debug file is not enough: "
			"add the binary too",
			path_of(enricher, frame));
		return;
	}
	lb_vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && !lb_vector_push(&build->segments, *segment))
			return;
}

static bool find_address(struct lb_enricher *enricher, struct build *build, struct lb_frame frame,
			 uint64_t *address)
{
	if (frame.flags & LB_FRAME_HAS_BIAS) {
		*address = frame.offset + frame.bias;
		return true;
	}
	if (!build->sought_segments)
		load_segments(enricher, build, frame);
	lb_vector_for_each(segment, &build->segments)
		if (frame.offset - segment->p_offset < segment->p_filesz) {
			*address = frame.offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	return false;
}

/* `extract` stores what was added, and it must not be added again. */
static bool is_rich(struct lb_frame frame)
{
	return frame.source_file || frame.flags & LB_FRAME_INLINED;
}

/* Go's own table and its symbols spell a few functions differently: "f" and "f.abi0". */
static bool contradicts(const struct lb_catalog *catalog, struct lb_frame frame, const char *name)
{
	const char *recorded = lb_get_string(catalog, frame.function);

	return name && !(frame.flags & LB_FRAME_UNNAMED) && !strstr(name, recorded) &&
	       strncmp(name, recorded, strcspn(recorded, "[@")) != 0;
}

static size_t describe(struct lb_enricher *enricher, struct lb_frame frame,
		       struct lb_source_frame *sources)
{
	struct lb_module module = *lb_get_module(enricher->catalog, frame.module);
	uint64_t address;

	if (module.kind != LB_MODULE_FILE || !module.build_id || is_rich(frame))
		return 0;

	struct build *build = find_build(enricher, frame);

	if (!build || !build->lines || !find_address(enricher, build, frame, &address))
		return 0;

	size_t count = lb_source_lines_find(build->lines, address, sources);

	/* Then the lines are another program's, with the same build id. */
	return contradicts(enricher->catalog, frame, sources[count - 1].function) ? 0 : count;
}

static lb_id add_rich_frame(struct lb_catalog *catalog, struct lb_frame frame,
			    const struct lb_source_frame *source, bool inlined)
{
	/* A name given at recording time stays, so that reports with and without this compare. */
	if (source->function && (inlined || frame.flags & LB_FRAME_UNNAMED)) {
		frame.function = lb_add_string(catalog, source->function);
		frame.flags &= ~LB_FRAME_UNNAMED;
	}
	frame.flags |= inlined ? LB_FRAME_INLINED : 0;
	frame.source_file = lb_add_string(catalog, source->file);
	frame.line = source->file ? source->line : 0;
	return lb_add_frame(catalog, frame);
}

static struct lb_error *expand(struct lb_enricher *enricher, lb_id id, struct expansion *expansion)
{
	struct lb_frame frame = *lb_get_frame(enricher->catalog, id);
	struct lb_source_frame sources[LB_MAX_INLINE_DEPTH];

	if (!lb_vector_extend(&enricher->by_frame, (size_t)id + 1) ||
	    !lb_vector_reserve(&enricher->expansions,
			       enricher->expansions.count + LB_MAX_INLINE_DEPTH))
		return lb_error_no_memory();
	*expansion = enricher->by_frame.items[id];
	if (expansion->count)
		return NULL;

	size_t count = describe(enricher, frame, sources);
	lb_id *frames = enricher->expansions.items + enricher->expansions.count;

	frames[0] = id;
	for (size_t i = 0; i < count; i++)
		frames[i] =
			add_rich_frame(enricher->catalog, frame, &sources[count - 1 - i], i > 0);
	*expansion = (struct expansion){enricher->expansions.count, LB_MAX(count, 1)};
	enricher->expansions.count += expansion->count;
	enricher->by_frame.items[id] = *expansion;
	return NULL;
}

/* The caller's stack has been done. One that would grow too deep stays as it was. */
static struct lb_error *enrich_innermost(struct lb_enricher *enricher, lb_id id)
{
	struct lb_stack plain = *lb_get_stack(enricher->catalog, id);
	struct rich_stack rich = enricher->by_stack.items[plain.caller];
	struct expansion expansion;

	LB_TRY(expand(enricher, plain.frame, &expansion));
	rich.depth += expansion.count;
	for (uint32_t i = 0; i < expansion.count && rich.depth <= LB_MAX_STACK_DEPTH; i++) {
		struct lb_stack row = {rich.stack, enricher->expansions.items[expansion.first + i]};

		rich.stack = lb_add_stack(enricher->catalog, row);
	}
	if (rich.depth > LB_MAX_STACK_DEPTH)
		rich.stack = id;
	enricher->by_stack.items[id] = rich;
	return NULL;
}

struct lb_error *lb_enrich_stack(struct lb_enricher *enricher, const void *origin, lb_id task,
				 lb_id *stack)
{
	if (!lb_vector_extend(&enricher->by_stack, (size_t)*stack + 1))
		return lb_error_no_memory();
	enricher->pending.count = 0;
	for (lb_id id = *stack; id && !enricher->by_stack.items[id].depth;
	     id = lb_get_stack(enricher->catalog, id)->caller)
		if (!lb_vector_push(&enricher->pending, id))
			return lb_error_no_memory();
	for (size_t i = enricher->pending.count; i-- > 0;)
		LB_TRY(enrich_innermost(enricher, enricher->pending.items[i]));
	*stack = enricher->by_stack.items[*stack].stack;
	return lb_late_maps_apply(&enricher->late_maps, origin, task, stack);
}
