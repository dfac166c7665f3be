#include "capture/sampler/slowdown.h"

#include "base/clock.h"
#include "base/collections/hash.h"

struct lb_cpu_slowdown {
	uint64_t changed_at;
	uint64_t seen;
};

struct lb_error *lb_slowdown_set(struct lb_slowdown *slowdown, struct lb_rings *rings,
				 bool is_inherited, unsigned factor)
{
	if (factor == (slowdown->factor ?: 1))
		return NULL;
	if (!slowdown->cpus) {
		slowdown->cpus = calloc(rings->cpu_count, sizeof(*slowdown->cpus));
		if (!slowdown->cpus)
			return lb_error_no_memory();
		slowdown->usual_period = rings->attr.sample_period;
		slowdown->factor = 1;
		slowdown->by_subsampling = is_inherited;
	}
	slowdown->factor_before = slowdown->factor;
	slowdown->factor = factor;
	if (!is_inherited)
		rings->attr.sample_period = slowdown->usual_period * factor;
	for (size_t cpu = 0; cpu < rings->cpu_count; cpu++)
		slowdown->cpus[cpu].changed_at =
			is_inherited ? lb_now() : lb_cpu_ring_renew_period(&rings->cpus[cpu]);
	return NULL;
}

unsigned lb_slowdown_at(const struct lb_slowdown *slowdown, unsigned cpu, uint64_t time)
{
	if (!slowdown->cpus)
		return 1;
	return time < slowdown->cpus[cpu].changed_at ? slowdown->factor_before : slowdown->factor;
}

/* Not simply every third, which among three threads that take turns would always be the same. */
bool lb_slowdown_keeps(struct lb_slowdown *slowdown, unsigned cpu, uint64_t time)
{
	if (!slowdown->by_subsampling)
		return true;

	unsigned factor = lb_slowdown_at(slowdown, cpu, time);
	uint64_t number = slowdown->cpus[cpu].seen++;

	return number % factor == lb_hash_u64(number / factor) % factor;
}

void lb_slowdown_release(struct lb_slowdown *slowdown)
{
	free(LB_STEAL(slowdown->cpus));
}
