#include "languages/perf_map/recorded.h"

#include "base/clock.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "languages/perf_map/map.h"

#define MAX_MEMORY (256 * LB_MIB)

struct maps {
	struct lb_language language;
	struct lb_perf_map_finder *finder;
	struct lb_notes *notes;
	struct lb_map by_pid;
	size_t memory;
};

struct jit {
	struct lb_jit_map *map; /* NULL where there is none to believe */
	bool is_final;
	bool ambiguous;
};

static struct jit *load(struct maps *maps, pid_t pid, const struct lb_raw_stack *stack,
			uint64_t address)
{
	struct jit *jit = lb_watched(calloc(1, sizeof(*jit)));
	struct lb_mapped_code code = {0};

	if (!jit || !lb_map_put_pointer(&maps->by_pid, pid, jit)) {
		free(jit);
		return NULL;
	}
	stack->find_code(stack, address, &code);

	LB_AUTOCLOSE int fd = maps->finder->open(maps->finder, pid, code.time, &jit->is_final);

	if (fd < 0 || lb_note_error(maps->notes, lb_jit_map_new(&jit->map)))
		return jit;
	if (maps->memory < MAX_MEMORY)
		lb_jit_map_update(jit->map, maps->finder->parser, fd,
				  jit->is_final ? &(struct lb_jit_growth){0} : NULL,
				  jit->is_final ? LB_FOREVER : 0);
	maps->memory += lb_jit_map_memory(jit->map);
	if (maps->memory >= MAX_MEMORY || lb_jit_map_is_partial(jit->map))
		lb_note(maps->notes,
			"some JIT-compiled code has no names: its perf map is too large");
	return jit;
}

static struct lb_awaited_file merge(struct lb_language *language, struct lb_raw_stack *stack)
{
	lb_claim_jit_frames(stack, language);
	return (struct lb_awaited_file){0};
}

static const char *name_frame(struct lb_language *language, const struct lb_raw_stack *stack,
			      const struct lb_raw_frame *frame)
{
	struct maps *maps = LB_CONTAINER_OF(language, struct maps, language);
	pid_t pid = stack->pid;
	struct jit *jit =
		lb_map_get_pointer(&maps->by_pid, pid) ?: load(maps, pid, stack, frame->address);

	/* A child that has listed no code of its own runs its parent's. */
	if (jit && !jit->map && lb_is_inherited(stack, frame->address)) {
		pid = stack->origin.pid;
		jit = lb_map_get_pointer(&maps->by_pid, pid)
			      ?: load(maps, pid, stack, frame->address);
	}
	if (!jit || !jit->map)
		return NULL;

	bool noted = jit->ambiguous;
	const char *name = lb_jit_map_name(jit->map, frame->address, jit->is_final ? lb_now() : 0,
					   &jit->ambiguous);

	if (jit->ambiguous && !noted)
		lb_note(maps->notes, LB_JIT_MAP_AMBIGUOUS, pid);
	return name;
}

static void free_maps(struct lb_language *language)
{
	struct maps *maps = LB_CONTAINER_OF(language, struct maps, language);

	lb_map_for_each(entry, &maps->by_pid) {
		struct jit *jit = entry->pointer;

		lb_jit_map_free(jit->map);
		free(jit);
	}
	lb_map_release(&maps->by_pid);
	free(maps);
}

struct lb_error *lb_recorded_perf_maps_new(struct lb_perf_map_finder *finder,
					   struct lb_notes *notes, struct lb_language **language)
{
	struct maps *maps = malloc(sizeof(*maps));

	if (!maps)
		return lb_error_no_memory();
	*maps = (struct maps){{merge, name_frame, free_maps}, finder, notes};
	*language = &maps->language;
	return NULL;
}
