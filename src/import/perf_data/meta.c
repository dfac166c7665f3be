#include "import/perf_data/meta.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/text.h"

/* Keeps a forged file from taking quadratic time. */
#define MAX_COMPARED_EVENTS 1024

enum counted {
	NANOSECONDS = 1,
	CYCLES = 2,
	REFERENCE_CYCLES = 4,
	MINOR_FAULTS = 8,
	MAJOR_FAULTS = 16,
};

static const struct known_event {
	uint32_t type;
	uint32_t config;
	const char *name;
	enum lb_stream stream;
	unsigned counts;
} known_events[] = {
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cycles", LB_STREAM_CPU, CYCLES},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "instructions", LB_STREAM_EVENT},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, "cache-references", LB_STREAM_EVENT},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, "cache-misses", LB_STREAM_EVENT},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branches", LB_STREAM_EVENT},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, "branch-misses", LB_STREAM_EVENT},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, "bus-cycles", LB_STREAM_EVENT},
	{PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, "ref-cycles", LB_STREAM_CPU,
	 REFERENCE_CYCLES},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "cpu-clock", LB_STREAM_CPU, NANOSECONDS},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, "task-clock", LB_STREAM_CPU, NANOSECONDS},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, "page-faults", LB_STREAM_FAULT,
	 MINOR_FAULTS | MAJOR_FAULTS},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, "minor-faults", LB_STREAM_FAULT,
	 MINOR_FAULTS},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, "major-faults", LB_STREAM_FAULT,
	 MAJOR_FAULTS},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, "context-switches", LB_STREAM_EVENT},
	{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, "cpu-migrations", LB_STREAM_EVENT},
};

/* How a monitoring unit's own event for cycles is named: "cpu_core/cycles/P", "cpu_cycles". */
#define CYCLES_GLOB "?(*/)?(cpu[-_])cycles?([:/,]*)"

static const struct known_event *find_known(const struct perf_event_attr *attr)
{
	/* On a machine with two kinds of core, the upper half says which. */
	for (size_t i = 0; i < LB_COUNT(known_events); i++)
		if (known_events[i].type == attr->type &&
		    known_events[i].config == (uint32_t)attr->config)
			return &known_events[i];
	return NULL;
}

static struct lb_perf_meaning meaning_alone(const struct lb_perf_header *header, size_t index)
{
	const struct lb_perf_event *event = &header->events.items[index];
	const struct known_event *known = find_known(&event->attr);
	struct lb_perf_meaning meaning = {.stream = known ? known->stream : LB_STREAM_EVENT,
					  .counts = known ? known->counts : 0};

	if (event->name || known)
		lb_copy_text(meaning.name, sizeof(meaning.name),
			     event->name ? lb_perf_text(header, event->name) : known->name);
	else
		snprintf(meaning.name, sizeof(meaning.name), "type %u, config 0x%llx",
			 event->attr.type, event->attr.config);
	if (!known && fnmatch(CYCLES_GLOB, meaning.name, FNM_EXTMATCH) == 0) {
		meaning.stream = LB_STREAM_CPU;
		meaning.counts = CYCLES;
	}
	return meaning;
}

/* Which kind of core it runs on; 0 for all. */
static uint32_t pmu_of(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_HARDWARE)
		return attr->config >> 32;
	return attr->type == PERF_TYPE_SOFTWARE ? 0 : attr->type;
}

/* Whether no moment of a CPU's time can be seen by both. */
static bool are_disjoint(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	return (pmu_of(a) && pmu_of(b) && pmu_of(a) != pmu_of(b)) ||
	       ((a->exclude_user || b->exclude_user) && (a->exclude_kernel || b->exclude_kernel)) ||
	       ((a->exclude_host || b->exclude_host) && (a->exclude_guest || b->exclude_guest));
}

/* Whether the first sees all that the second does, as cpu-clock does of cpu-clock:u. */
static bool includes(const struct perf_event_attr *a, unsigned a_counts,
		     const struct perf_event_attr *b, unsigned b_counts)
{
	return (a_counts & b_counts) == b_counts && pmu_of(a) == pmu_of(b) &&
	       a->exclude_user <= b->exclude_user && a->exclude_kernel <= b->exclude_kernel;
}

static bool has_wider_successor(const struct lb_perf_header *header, size_t index, unsigned counts)
{
	const struct perf_event_attr *attr = &header->events.items[index].attr;

	for (size_t i = index + 1; i < LB_MIN(header->events.count, MAX_COMPARED_EVENTS); i++) {
		const struct perf_event_attr *other = &header->events.items[i].attr;
		unsigned its_counts = meaning_alone(header, i).counts;

		if (other->sample_period && includes(other, its_counts, attr, counts) &&
		    !includes(attr, counts, other, its_counts))
			return true;
	}
	return false;
}

static bool adds_up(const struct lb_perf_header *header, const struct lb_perf_meaning *earlier,
		    size_t index, const struct lb_perf_meaning *meaning)
{
	const struct perf_event_attr *attr = &header->events.items[index].attr;

	for (size_t i = 0; i < LB_MIN(index, MAX_COMPARED_EVENTS); i++) {
		const struct perf_event_attr *other = &header->events.items[i].attr;

		/* A member of a group that only its leader samples has no period. */
		if (earlier[i].stream != meaning->stream || !other->sample_period)
			continue;
		if (meaning->stream == LB_STREAM_CPU && earlier[i].counts != meaning->counts)
			return false;
		if (earlier[i].counts & meaning->counts && !are_disjoint(attr, other) &&
		    !(header->has_cgroup_events && attr->type == other->type &&
		      attr->config == other->config))
			return false;
	}
	return true;
}

struct lb_perf_meaning lb_perf_meaning_of(const struct lb_perf_header *header,
					  const struct lb_perf_meaning *earlier, size_t index)
{
	struct lb_perf_meaning meaning = meaning_alone(header, index);

	if (meaning.counts && (has_wider_successor(header, index, meaning.counts) ||
			       !adds_up(header, earlier, index, &meaning)))
		meaning.stream = LB_STREAM_EVENT;
	return meaning;
}

enum lb_arch lb_perf_arch(const struct lb_perf_header *header)
{
	const char *name = lb_perf_text(header, header->arch);

	if (strcmp(name, "x86_64") == 0)
		return LB_ARCH_X86_64;
	if (strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0)
		return LB_ARCH_ARM64;
	if (*name)
		return LB_ARCH_OTHER;

	/* A killed perf never wrote it, but each architecture has its own set of registers. */
	lb_vector_for_each(event, &header->events) {
		uint64_t mask = event->attr.sample_regs_user;

		if (mask >> 32 & 1 && (mask & UINT32_MAX) == UINT32_MAX)
			return LB_ARCH_ARM64;
		if (mask >> 12 == lb_unwind_register_mask(LB_ARCH_X86_64) >> 12)
			return LB_ARCH_X86_64;
	}
	return LB_ARCH_NATIVE;
}

static struct lb_error *describe_host(const struct lb_perf_header *header, struct lb_meta *meta)
{
	const struct {
		const char *key;
		lb_id text;
	} facts[] = {
		{"host", header->host},	      {"kernel", header->release}, {"arch", header->arch},
		{"command", header->command}, {"perf", header->version},
	};

	for (size_t i = 0; i < LB_COUNT(facts); i++)
		if (facts[i].text)
			LB_TRY(lb_meta_set(meta, facts[i].key, "%.4096s",
					   lb_perf_text(header, facts[i].text)));
	if (header->is_partial)
		lb_note(&meta->notes,
			"part of its description of the host or the events is malformed");
	if (header->cpus)
		LB_TRY(lb_meta_set(meta, "cpus", "%u", header->cpus));
	if (header->clock_wall &&
	    !lb_vector_push(&meta->clock,
			    (struct lb_clock_point){header->clock_time, header->clock_wall}))
		return lb_error_no_memory();
	return NULL;
}

static struct lb_error *describe_cpu_stream(const struct lb_perf_header *header,
					    const struct lb_perf_meaning *meanings,
					    struct lb_meta *meta)
{
	bool cycles = false;

	for (size_t i = 0; i < header->events.count; i++) {
		const struct perf_event_attr *attr = &header->events.items[i].attr;

		if (meanings[i].stream != LB_STREAM_CPU || !meanings[i].samples)
			continue;
		cycles = meanings[i].counts != NANOSECONDS;
		if (attr->freq)
			LB_TRY(lb_meta_set(meta, "frequency", "%llu", attr->sample_freq));
	}
	return cycles ? lb_meta_set(meta, LB_PROPERTY_CPU_UNIT, "cycles") : NULL;
}

struct lb_error *lb_perf_describe(const struct lb_perf_header *header,
				  const struct lb_perf_meaning *meanings, struct lb_meta *meta)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer names = {0};

	LB_TRY(describe_host(header, meta));
	for (size_t i = 0; i < header->events.count; i++) {
		const struct perf_event_attr *attr = &header->events.items[i].attr;

		if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY &&
		    !meanings[i].samples)
			continue;
		meta->streams |= LB_STREAM_BIT(meanings[i].stream);
		lb_buffer_printf(&names, "%s%s", names.size ? ", " : "", meanings[i].name);
		if (meanings[i].counts && meanings[i].samples &&
		    meanings[i].stream == LB_STREAM_EVENT)
			lb_note(&meta->notes,
				"%s is in the event stream, since another event counts the same",
				meanings[i].name);
		if (attr->write_backward)
			lb_note(&meta->notes,
				"it is a dump of --overwrite rings: each CPU's samples "
				"may start at another time");
	}
	LB_TRY(lb_meta_set(meta, "events", "%.4096s", lb_buffer_text(&names)));
	return describe_cpu_stream(header, meanings, meta);
}
