#include "analyze/page_sizes/usage.h"

#include "analyze/frame_role.h"
#include "analyze/page_sizes/region_map.h"
#include "base/collections/keyed.h"

#define WORTH_SHOWING LB_MIB
/* One sample stands for megabytes, so any stray fault would get a row. */
#define FEWEST_STRAY_SAMPLES 4

struct survey {
	struct lb_sink sink;
	const struct lb_catalog *catalog;
	struct lb_region_map map;
	lb_page_usages usages; /* first one for each entry of the map, in its order */
	struct lb_map strays;  /* process and mapping -> index in `usages`, plus one */
	struct lb_map touched; /* index in `usages` and function -> bytes */
	lb_role_cache roles;
};

static uint64_t add_capped(uint64_t a, uint64_t b)
{
	return a + LB_MIN(b, UINT64_MAX - a);
}

/* That memset() or read() touched a page says less than who called it. */
static lb_id responsible_function(struct survey *survey, lb_id stack)
{
	const struct lb_catalog *catalog = survey->catalog;
	enum lb_frame_role best_role = LB_ROLE_KERNEL;
	lb_id best = 0;

	for (; stack && !lb_role_is_application(best_role);
	     stack = lb_get_stack(catalog, stack)->caller) {
		lb_id frame = lb_get_stack(catalog, stack)->frame;
		enum lb_frame_role role = lb_cached_role(&survey->roles, catalog, frame);

		if (role < best_role) {
			best_role = role;
			best = frame;
		}
	}
	return lb_get_frame(catalog, best)->function;
}

/* NULL without memory. */
static struct lb_page_usage *usage_of(struct survey *survey, const struct lb_event *fault)
{
	const struct lb_seen_region *seen = lb_region_map_find(&survey->map, fault);

	if (seen)
		return &survey->usages.items[seen - survey->map.regions.items];

	lb_id task = fault->at[LB_COL_TASK], mapping = fault->at[LB_COL_MAPPING];
	struct lb_page_usage stray = {.task = task, .mapping = mapping, .processes = 1};

	stray.region.backing = lb_backing_by_name(lb_get_string(survey->catalog, mapping), true);

	/* The pools of all sizes give their mappings one name. */
	bool is_hugetlb = stray.region.backing == LB_BACKING_HUGETLB;
	/* A pid stays when it moves into its container and execs the real program. */
	const struct lb_task *owner = lb_get_task(survey->catalog, task);
	uint64_t identity[] = {owner->pid, owner->container, owner->process_name, mapping,
			       is_hugetlb ? fault->at[LB_COL_PAGE_SIZE] : 0};

	return lb_keyed_item(&survey->strays, &survey->usages,
			     lb_hash_bytes(identity, sizeof(identity)), stray);
}

static struct lb_error *add_fault(struct lb_sink *sink, const struct lb_event *fault)
{
	struct survey *survey = LB_CONTAINER_OF(sink, struct survey, sink);
	uint64_t page_size = fault->at[LB_COL_PAGE_SIZE], bytes;

	if (__builtin_mul_overflow(page_size, fault->at[LB_COL_WEIGHT], &bytes) || !bytes)
		return NULL;

	struct lb_page_usage *usage = usage_of(survey, fault);

	if (!usage)
		return lb_error_no_memory();

	bool is_huge = page_size >= LB_LARGE_MAPPING || usage->region.backing == LB_BACKING_HUGETLB;
	uint64_t *sum = is_huge ? &usage->huge_bytes : &usage->small_bytes;

	if (is_huge)
		usage->region.huge_page_size = page_size;
	if (usage->region.basis == LB_BASIS_MMAP || fault->at[LB_COL_TIME] > usage->time) {
		*sum = add_capped(*sum, bytes);
		usage->samples++;
		usage->is_estimate |= fault->at[LB_COL_WEIGHT] > 1;
	}

	lb_id function = is_huge ? 0 : responsible_function(survey, fault->at[LB_COL_STACK]);
	uint64_t key = (uint64_t)(usage - survey->usages.items) << 32 | function;

	if (function && !lb_map_put(&survey->touched, key,
				    add_capped(lb_map_get(&survey->touched, key), bytes)))
		return lb_error_no_memory();
	return NULL;
}

static void add_toucher(const struct lb_catalog *catalog, struct lb_page_usage *usage,
			struct lb_toucher next)
{
	for (size_t i = 0; i < LB_MAX_TOUCHERS && next.function; i++) {
		struct lb_toucher held = usage->touchers[i];
		int order = LB_COMPARE(held.bytes, next.bytes)
				    ?: strcmp(lb_get_string(catalog, next.function),
					      lb_get_string(catalog, held.function));

		if (order < 0) {
			usage->touchers[i] = next;
			next = held;
		}
	}
}

static struct lb_page_usage usage_as_seen(const struct lb_seen_region *seen)
{
	bool is_measured = seen->region.basis != LB_BASIS_MMAP;

	return (struct lb_page_usage){
		.task = seen->task,
		.mapping = seen->mapping,
		.region = seen->region,
		.time = seen->time,
		.processes = 1,
		.small_bytes = is_measured ? seen->region.small_bytes : 0,
		.huge_bytes = is_measured ? seen->region.huge_bytes : 0,
		.is_estimate = seen->region.basis == LB_BASIS_PAGEMAP,
	};
}

/* A page that is freed and touched again faults twice, and a scaled sample can overshoot. */
static void fit_to_size(struct lb_page_usage *usage)
{
	__uint128_t total = (__uint128_t)usage->small_bytes + usage->huge_bytes;
	uint64_t size = usage->region.size;

	if (!size || total <= size)
		return;
	usage->small_bytes = (__uint128_t)usage->small_bytes * size / total;
	usage->huge_bytes = size - usage->small_bytes;
	usage->is_estimate = true;
}

static uint64_t bytes_in_use(const struct lb_page_usage *usage)
{
	return add_capped(usage->small_bytes, usage->huge_bytes);
}

static bool is_worth_showing(const struct lb_page_usage *usage)
{
	return bytes_in_use(usage) >= WORTH_SHOWING &&
	       (usage->region.size || usage->huge_bytes || usage->samples >= FEWEST_STRAY_SAMPLES);
}

/* A database's workers all inherit one segment, at one address. It gets one row. */
static struct lb_error *keep(const struct lb_catalog *catalog, const struct lb_page_usage *usage,
			     struct lb_map *shared, lb_page_usages *usages)
{
	const struct lb_task *task = lb_get_task(catalog, usage->task);
	uint64_t identity[] = {task->container, task->process_name, usage->mapping,
			       usage->region.start, usage->region.size};
	uint64_t key = lb_hash_bytes(identity, sizeof(identity));
	bool may_be_shared = usage->region.size && usage->region.backing != LB_BACKING_ANONYMOUS;
	size_t known = may_be_shared ? lb_map_get(shared, key) : 0;

	if (!known)
		return lb_vector_push(usages, *usage) && lb_map_put(shared, key, usages->count)
			       ? NULL
			       : lb_error_no_memory();

	struct lb_page_usage *first = &usages->items[known - 1];
	size_t processes = first->processes + 1;

	if (bytes_in_use(usage) > bytes_in_use(first))
		*first = *usage;
	first->processes = processes;
	return NULL;
}

static struct lb_error *finish(struct survey *survey, lb_page_usages *usages)
{
	LB_CLEANUP(lb_map_release) struct lb_map shared = {0};

	lb_map_for_each(entry, &survey->touched)
		add_toucher(survey->catalog, &survey->usages.items[entry->key >> 32],
			    (struct lb_toucher){(lb_id)entry->key, entry->value});
	lb_vector_for_each(usage, &survey->usages) {
		fit_to_size(usage);
		if (is_worth_showing(usage))
			LB_TRY(keep(survey->catalog, usage, &shared, usages));
	}
	return NULL;
}

static void release_survey(struct survey *survey)
{
	lb_region_map_release(&survey->map);
	lb_vector_release(&survey->usages);
	lb_map_release(&survey->strays);
	lb_map_release(&survey->touched);
	lb_vector_release(&survey->roles);
}

struct lb_error *lb_page_usages_load(struct lb_input *input, lb_page_usages *usages)
{
	LB_CLEANUP(release_survey)
	struct survey survey = {.sink = {add_fault}, .catalog = lb_input_catalog(input)};

	LB_TRY(lb_region_map_load(&survey.map, input));
	lb_vector_for_each(seen, &survey.map.regions)
		if (!lb_vector_push(&survey.usages, usage_as_seen(seen)))
			return lb_error_no_memory();
	LB_TRY(lb_input_scan(input, LB_STREAM_BIT(LB_STREAM_FAULT), &survey.sink));
	return finish(&survey, usages);
}

int lb_page_usage_compare(const void *left, const void *right)
{
	const struct lb_page_usage *a = left, *b = right;

	return LB_COMPARE(b->small_bytes, a->small_bytes)
		       ?: LB_COMPARE(b->huge_bytes, a->huge_bytes)
				  ?: LB_COMPARE(a->region.start, b->region.start);
}
