#include "languages/perf_map/advice.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "base/text.h"

/* A language runtime gets this long to start its map. */
#define STARTUP_TIME (500 * LB_MILLISECOND)
#define SAMPLES_PER_LOOK 8
#define SIGHTINGS_FOR_ADVICE 3
#define ADVICE_INTERVAL (10 * LB_SECOND)

static const struct language {
	const char *files; /* an extended glob for the name of its binary */
	const char *advice;
} languages[] = {
	{"@(node|nodejs|libnode.so*)",
	 "JavaScript functions have no names: start node with --perf-basic-prof "
	 "--interpreted-frames-native-stack"},
	{"libcoreclr.so", ".NET methods have no names: set DOTNET_PerfMapEnabled=1"},
	{"beam.smp", "Erlang functions have no names: start erl with +JPperf map"},
};

_Static_assert(LB_COUNT(languages) <= sizeof((struct lb_jit_advice){0}.sightings), "too many");

static const struct language *language_of(struct lb_jit_advice *advice,
					  const struct lb_mapped_code *code)
{
	uint64_t *other = &advice->other_files[code->file_key % LB_COUNT(advice->other_files)];

	for (size_t i = 0; *other != code->file_key && i < LB_COUNT(languages); i++)
		if (fnmatch(languages[i].files, lb_base_name(code->path), FNM_EXTMATCH) == 0)
			return &languages[i];
	*other = code->file_key;
	return NULL;
}

void lb_jit_advice_see_stack(struct lb_jit_advice *advice, const struct lb_raw_stack *stack,
			     bool (*lacks_map)(void *context, const struct lb_raw_stack *stack),
			     void *context, struct lb_notes *notes)
{
	struct lb_mapped_code code = {0};

	if (stack->was_walked || ++advice->samples % SAMPLES_PER_LOOK)
		return;
	for (size_t i = 0; i < stack->count; i++) {
		uint64_t address = stack->frames[i].address;

		/* While its binary is being read, the language may still be starting. */
		if (address - code.start < code.end - code.start ||
		    !stack->find_code(stack, address, &code) ||
		    code.time + STARTUP_TIME >= stack->time || code.is_being_read)
			continue;

		const struct language *language = language_of(advice, &code);
		uint8_t *sightings = language ? &advice->sightings[language - languages] : NULL;

		if (language && *sightings < SIGHTINGS_FOR_ADVICE && lacks_map(context, stack) &&
		    ++*sightings == SIGHTINGS_FOR_ADVICE)
			lb_note(notes, "%s", language->advice);
	}
}

void lb_jit_advice_renew(struct lb_jit_advice *advice, uint64_t now)
{
	if (now <= advice->given_at + ADVICE_INTERVAL)
		return;
	advice->given_at = now;
	for (size_t i = 0; i < LB_COUNT(languages); i++)
		advice->sightings[i] %= SIGHTINGS_FOR_ADVICE;
}
