#include "analyze/steps/steps.h"

#include "base/clock.h"
#include "model/tenant.h"

#define MS LB_MILLISECOND
#define DAY (24 * LB_HOUR)
/* In place of a tenant, for a gap that names none. */
#define EVERYBODY ((lb_id)-2)

/* clang-format off */
static const uint64_t lengths[] = {
	MS, 2 * MS, 5 * MS, 10 * MS, 20 * MS, 50 * MS, 100 * MS, 200 * MS, 500 * MS,
	LB_SECOND, 2 * LB_SECOND, 5 * LB_SECOND, 10 * LB_SECOND, 30 * LB_SECOND,
	LB_MINUTE, 2 * LB_MINUTE, 5 * LB_MINUTE, 10 * LB_MINUTE, 30 * LB_MINUTE,
	LB_HOUR, 2 * LB_HOUR, 6 * LB_HOUR, 12 * LB_HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY,
};
/* clang-format on */

uint64_t lb_longer_step(uint64_t length)
{
	size_t i = 0;

	while (i + 1 < LB_COUNT(lengths) && lengths[i] <= length)
		i++;
	return lengths[i];
}

uint64_t lb_shorter_step(uint64_t length)
{
	size_t i = LB_COUNT(lengths) - 1;

	while (i && lengths[i] >= length)
		i--;
	return lengths[i];
}

/* What a clock on the wall reads; without one, the time since the start. */
static uint64_t local_time(const struct lb_meta *meta, uint64_t time)
{
	struct tm local = {0};

	if (!lb_meta_wall_time(meta, time, &time))
		return lb_sub_or_zero(time, meta->covered.since);
	localtime_r(&(time_t){time / LB_SECOND}, &local);
	return time + local.tm_gmtoff * LB_SECOND;
}

struct lb_steps lb_steps_over(const struct lb_meta *meta, struct lb_range range, size_t most)
{
	uint64_t local = local_time(meta, range.since);

	for (size_t i = 0; i < LB_COUNT(lengths); i++) {
		uint64_t start = lb_sub_or_zero(range.since, local % lengths[i]);
		uint64_t count = lb_sub_or_zero(range.until, start + 1) / lengths[i] + 1;

		if (count <= most)
			return (struct lb_steps){start, lengths[i], count};
	}
	return (struct lb_steps){range.since, lb_range_length(range) / most, most};
}

static uint64_t key_of(lb_id tenant, size_t step)
{
	return (uint64_t)tenant << 32 | step;
}

static bool add_streams(struct lb_step_gaps *gaps, lb_id tenant, size_t step, uint32_t streams)
{
	uint64_t key = key_of(tenant, step);

	return lb_map_put(&gaps->streams, key, lb_map_get(&gaps->streams, key) | streams);
}

/* A nested container's `owner` may be another row of its tenant than events have. */
static lb_id tenant_of(const struct lb_catalog *catalog, lb_id container)
{
	return lb_get_container(catalog, lb_outermost(catalog, container))->cgroup;
}

static struct lb_error *add_gap(struct lb_sink *sink, const struct lb_event *gap)
{
	struct lb_step_gaps *gaps = LB_CONTAINER_OF(sink, struct lb_step_gaps, sink);
	const struct lb_catalog *catalog = gaps->catalog;
	lb_id task = gap->at[LB_COL_TASK];
	lb_id tenant = task ? tenant_of(catalog, lb_get_task(catalog, task)->container) : EVERYBODY;
	struct lb_range lost = lb_event_range(gap), all = lb_steps_range(gaps->steps);
	uint32_t streams = 0;

	lost.until -= lost.until > lost.since;
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++)
		if (lb_gap_affects(catalog, gap, LB_STREAM_BIT(stream)))
			streams |= LB_STREAM_BIT(stream);
	if (!streams || lost.until < all.since || lost.since >= all.until)
		return NULL;
	for (size_t step = lb_step_at(gaps->steps, lost.since);
	     step <= lb_step_at(gaps->steps, lost.until); step++)
		if (!add_streams(gaps, tenant, step, streams) ||
		    !add_streams(gaps, LB_ANY_CONTAINER, step, streams))
			return lb_error_no_memory();
	return NULL;
}

struct lb_error *lb_step_gaps_load(struct lb_step_gaps *gaps, struct lb_input *input,
				   struct lb_steps steps)
{
	*gaps = (struct lb_step_gaps){{add_gap}, lb_input_catalog(input), steps};
	return lb_input_scan_range(input, LB_GAP_BIT, lb_steps_range(steps), &gaps->sink);
}

uint32_t lb_step_gaps_streams(const struct lb_step_gaps *gaps, lb_id container, size_t step)
{
	lb_id tenant =
		container == LB_ANY_CONTAINER ? container : tenant_of(gaps->catalog, container);

	return lb_map_get(&gaps->streams, key_of(tenant, step)) |
	       lb_map_get(&gaps->streams, key_of(EVERYBODY, step));
}

void lb_step_gaps_release(struct lb_step_gaps *gaps)
{
	lb_map_release(&gaps->streams);
}
