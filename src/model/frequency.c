#include "model/frequency.h"

#include <inttypes.h>

#include "base/clock.h"

#define BETWEEN " to "

bool lb_frequency_varies(const struct lb_meta *meta, struct lb_frequencies *frequencies)
{
	const char *text = lb_meta_get(meta, LB_FREQUENCIES_PROPERTY);
	const char *second = text ? strstr(text, BETWEEN) : NULL;

	if (!second)
		return false;

	struct lb_frequencies found = {strtoull(text, NULL, 10),
				       strtoull(second + strlen(BETWEEN), NULL, 10)};

	if (!found.lowest || found.lowest > found.highest || found.highest > LB_SECOND)
		return false;
	if (frequencies)
		*frequencies = found;
	return true;
}

struct lb_error *lb_frequency_changed(struct lb_meta *meta, uint64_t from, uint64_t to)
{
	struct lb_frequencies known = {from, from};

	lb_frequency_varies(meta, &known);
	return lb_meta_set(meta, LB_FREQUENCIES_PROPERTY, "%" PRIu64 BETWEEN "%" PRIu64,
			   LB_MIN(known.lowest, to), LB_MAX(known.highest, to));
}

void lb_frequency_forget_changes(struct lb_meta *meta)
{
	size_t kept = 0;

	lb_vector_for_each(property, &meta->properties) {
		if (strcmp(property->key, LB_FREQUENCIES_PROPERTY) != 0) {
			meta->properties.items[kept++] = *property;
			continue;
		}
		free(property->key);
		free(property->value);
	}
	meta->properties.count = kept;
}
