#include "model/resolution.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "model/frequency.h"
#include "model/tenant.h"

/* Adding a part copies all before it, so a file may not have any number. */
#define MOST_PARTS 1024

static bool take_four(const char **text, uint64_t numbers[4])
{
	char *end = (char *)*text;

	for (size_t i = 0; end && i < 4; i++)
		numbers[i] = strtoull(end, &end, 10);
	if (!end || *end != ';')
		return false;
	*text = end + 1;
	return true;
}

/* A part is "SINCE UNTIL ONE_IN STEP;". */
bool lb_resolution_take(const char **text, struct lb_resolution *resolution)
{
	uint64_t numbers[4];

	if (!take_four(text, numbers) || !numbers[2])
		return false;
	*resolution = (struct lb_resolution){{numbers[0], numbers[1]}, numbers[2], numbers[3]};
	return true;
}

uint64_t lb_stored_tenant(const struct lb_catalog *catalog, lb_id container)
{
	lb_id outermost = lb_outermost(catalog, container);
	const char *root = lb_get_string(catalog, lb_get_container(catalog, outermost)->cgroup);

	return lb_container_tenant(catalog, container) == LB_HOST_TENANT
		       ? 0
		       : lb_stable_hash(root, strlen(root));
}

/* A stretch is "TENANT SINCE UNTIL SCORE;". */
bool lb_whole_stretch_take(const char **text, struct lb_whole_stretch *stretch)
{
	uint64_t numbers[4];

	if (!take_four(text, numbers))
		return false;
	*stretch = (struct lb_whole_stretch){numbers[0], {numbers[1], numbers[2]}, numbers[3]};
	return true;
}

struct lb_resolution lb_resolution_coarser(struct lb_resolution a, struct lb_resolution b)
{
	if (!a.one_in || !b.one_in)
		return a.one_in ? a : b;
	return (struct lb_resolution){lb_range_join(a.range, b.range), LB_MAX(a.one_in, b.one_in),
				      LB_MAX(a.step, b.step)};
}

bool lb_resolution_within(const struct lb_meta *meta, struct lb_range range,
			  struct lb_resolution *resolution)
{
	const char *text = lb_meta_get(meta, LB_THINNED_PROPERTY);
	struct lb_resolution part;

	*resolution = (struct lb_resolution){0};
	while (lb_resolution_take(&text, &part)) {
		part.range = lb_range_common(part.range, lb_range_common(range, meta->covered));
		if (lb_range_length(part.range))
			*resolution = lb_resolution_coarser(*resolution, part);
	}
	return resolution->one_in;
}

struct lb_error *lb_resolution_add(struct lb_meta *meta, struct lb_resolution resolution)
{
	uint64_t frequency = strtoull(lb_meta_get(meta, "frequency") ?: "", NULL, 10);
	struct lb_frequencies known = {frequency, frequency};

	lb_frequency_varies(meta, &known);
	if (known.highest && resolution.one_in > 1)
		LB_TRY(lb_frequency_changed(meta, known.highest,
					    LB_MAX(known.highest / resolution.one_in, 1)));
	return lb_meta_set(meta, LB_THINNED_PROPERTY,
			   "%s%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 ";",
			   lb_meta_get(meta, LB_THINNED_PROPERTY) ?: "", resolution.range.since,
			   resolution.range.until, resolution.one_in, resolution.step);
}

struct lb_error *lb_resolution_join(struct lb_meta *meta, const struct lb_meta *from,
				    uint64_t shift)
{
	const char *text = lb_meta_get(from, LB_THINNED_PROPERTY);
	struct lb_resolution part;

	for (size_t count = 0; count < MOST_PARTS && lb_resolution_take(&text, &part); count++) {
		part.range = lb_range_common(part.range, from->covered);
		if (!lb_range_length(part.range))
			continue;
		part.range = (struct lb_range){part.range.since + shift, part.range.until + shift};
		LB_TRY(lb_resolution_add(meta, part));
	}
	return NULL;
}

struct lb_resolution_text lb_describe_resolution(struct lb_resolution resolution)
{
	struct lb_resolution_text result;
	int length = resolution.one_in > 1
			     ? snprintf(result.text, sizeof(result.text),
					"as few as 1 in %.30s CPU samples",
					lb_format_count(resolution.one_in).text)
			     : snprintf(result.text, sizeof(result.text), "all CPU samples");

	if (resolution.step)
		snprintf(result.text + length, sizeof(result.text) - length,
			 ", and readings up to %.30s apart",
			 lb_format_duration(resolution.step).text);
	return result;
}
