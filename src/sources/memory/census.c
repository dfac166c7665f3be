#include "sources/memory/census.h"

#include "model/census.h"

#define LARGE_PROCESS (32 * LB_MIB)
/* A change is worth writing from this part of the whole on. */
#define PARTS_IN_A_CHANGE 25
#define LEAST_CHANGE (512 * LB_KIB)
/* Smaller stacks are sampled again, into rows of this part of the whole. */
#define USUAL_ROWS 64
#define LARGEST_JOINED_ROW LB_MIB

/* A row's key is a page that has only its stack and backing, or in place of a stack one of these.
 */
enum remainder {
	UNACCOUNTED = 1,
	EARLIER,
};

typedef LB_VECTOR(struct lb_map_entry) row_list;

struct census {
	struct lb_map rows;
	uint64_t total;
	bool failed;
};

static void release(struct census *census)
{
	lb_map_release(&census->rows);
}

static void add(struct census *census, union lb_page row, uint64_t bytes)
{
	if (bytes)
		census->failed |= !lb_map_put(&census->rows, row.bits,
					      lb_map_get(&census->rows, row.bits) + bytes);
	census->total += bytes;
}

static void add_remainder(struct census *census, enum remainder kind, enum lb_backing backing,
			  uint64_t bytes)
{
	add(census, (union lb_page){.index = kind, .backing = backing}, bytes);
}

static uint64_t weight_of(const struct lb_map_entry *entry, enum lb_backing backing)
{
	union lb_page page = {entry->value};

	return page.backing == backing && page.stack && !page.awaits_stack
		       ? lb_page_weight(entry->key, page)
		       : 0;
}

/* Adds the sampled pages of one backing, of which `most` bytes are resident. Gives their sum. */
static uint64_t add_sampled(struct census *census, const struct lb_pages *pages,
			    enum lb_backing backing, uint64_t most)
{
	uint64_t sum = 0, before = census->total;

	lb_map_for_each(entry, &pages->map)
		sum += weight_of(entry, backing);
	lb_map_for_each(entry, &pages->map) {
		union lb_page page = {entry->value};
		uint64_t bytes = weight_of(entry, backing);

		add(census,
		    (union lb_page){
			    .stack = page.stack, .stack_end = page.stack_end, .backing = backing},
		    sum > most ? (__uint128_t)bytes * most / sum : bytes);
	}
	return census->total - before;
}

static void take_census(struct census *census, struct lb_holder *holder)
{
	const struct lb_memory_state *state = &holder->state;
	const struct lb_footprint *has = &state->footprint;
	/* A fork's shared mappings are its parent's, except for the pages that it has added. */
	bool is_copy = (state->estimated_at || state->inherited) && !state->is_original;
	uint64_t anonymous =
		add_sampled(census, &holder->pages, LB_BACKING_ANONYMOUS, has->anonymous);
	uint64_t shared = add_sampled(census, &holder->pages, LB_BACKING_SHARED, has->shared);
	uint64_t rest = lb_sub_or_zero(has->anonymous, state->inherited + anonymous);

	if (holder->read_at)
		holder->earlier = LB_MIN(holder->earlier, rest);

	uint64_t earlier = LB_MIN(holder->earlier, rest);

	add_remainder(census, EARLIER, LB_BACKING_ANONYMOUS, earlier);
	add_remainder(census, UNACCOUNTED, LB_BACKING_ANONYMOUS, rest - earlier);
	if (is_copy)
		return;
	add_remainder(census, UNACCOUNTED, LB_BACKING_SHARED, has->shared - shared);
	add_remainder(census, UNACCOUNTED, LB_BACKING_HUGETLB, has->hugetlb);
}

static bool is_news(const struct census *census, const struct lb_map *told)
{
	uint64_t before = 0, common = 0;

	lb_map_for_each(entry, told) {
		before += entry->value;
		common += LB_MIN(entry->value, lb_map_get(&census->rows, entry->key));
	}
	return !before != !census->total ||
	       LB_MAX(before, census->total) - common >=
		       LB_MAX(census->total / PARTS_IN_A_CHANGE, LEAST_CHANGE);
}

static struct lb_error *emit(struct lb_holders *holders, const struct lb_holder *holder,
			     struct lb_event *event, struct lb_sink *also)
{
	event->at[LB_COL_TASK] = lb_translate(&holders->out, LB_TABLE_TASK, holder->task);
	LB_TRY(lb_capture_emit(holders->capture, event));
	return also ? lb_sink_put(also, event) : NULL;
}

static lb_id stack_of(struct lb_holders *holders, union lb_page row)
{
	struct lb_catalog *catalog = holders->capture->catalog;
	const char *name = row.index == EARLIER ? LB_FRAME_BEFORE_RECORDING : LB_FRAME_UNACCOUNTED;

	if (!row.index)
		return lb_translate(&holders->out, LB_TABLE_STACK, row.stack);

	struct lb_frame frame = {.function = lb_add_string(catalog, name)};

	return lb_add_stack(catalog, (struct lb_stack){.frame = lb_add_frame(catalog, frame)});
}

static struct lb_error *emit_row(struct lb_holders *holders, const struct lb_holder *holder,
				 struct lb_map_entry entry, struct lb_sink *also)
{
	union lb_page row = {entry.key};
	struct lb_event event = {.stream = LB_STREAM_MEMORY};

	event.at[LB_COL_TIME] = holder->told_at;
	event.at[LB_COL_WEIGHT] = entry.value;
	event.at[LB_COL_STACK] = stack_of(holders, row);
	event.at[LB_COL_STACK_END] = row.stack ? row.stack_end : LB_END_NO_USER_STACK;
	event.at[LB_COL_BACKING] = row.backing;
	return emit(holders, holder, &event, also);
}

static int by_key(const void *left, const void *right)
{
	return LB_COMPARE(((const struct lb_map_entry *)left)->key,
			  ((const struct lb_map_entry *)right)->key);
}

/* Of each run of small rows, the one stays that completes a row of `least` bytes. */
static void join_small_rows(row_list *rows, uint64_t least)
{
	struct lb_map_entry *owing = NULL;

	lb_vector_for_each(entry, rows) {
		union lb_page row = {entry->key};

		if (row.index || entry->value >= least)
			continue;
		if (owing && (union lb_page){owing->key}.backing == row.backing) {
			entry->value += owing->value;
			owing->value = 0;
		}
		owing = entry->value < least ? entry : NULL;
	}
	lb_vector_remove_if(entry, rows, !entry->value);
}

struct lb_error *lb_census_write(struct lb_holders *holders, struct lb_holder *holder,
				 uint64_t time, bool always, struct lb_sink *also)
{
	LB_CLEANUP(release) struct census census = {0};
	LB_CLEANUP(lb_vector_release) row_list rows = {0};

	lb_pages_drop_outdated(&holder->pages);
	take_census(&census, holder);
	if (census.failed || !lb_vector_reserve(&rows, census.rows.count))
		return lb_error_no_memory();
	if (!always && !is_news(&census, &holder->told))
		return NULL;
	if (!census.total)
		return lb_census_end(holders, holder, time, also);
	lb_map_for_each(entry, &census.rows)
		rows.items[rows.count++] = *entry;
	lb_vector_sort(&rows, by_key);
	if (rows.count > USUAL_ROWS)
		join_small_rows(&rows, LB_MIN(census.total / USUAL_ROWS, LARGEST_JOINED_ROW));
	lb_map_release(&holder->told);
	holder->told = census.rows;
	census.rows = (struct lb_map){0};
	holder->told_at = LB_MAX(time, holder->told_at + 1);
	lb_vector_for_each(row, &rows)
		LB_TRY(emit_row(holders, holder, *row, also));
	return NULL;
}

struct lb_error *lb_census_end(struct lb_holders *holders, struct lb_holder *holder, uint64_t time,
			       struct lb_sink *also)
{
	if (!holder->told.count)
		return NULL;
	lb_map_release(&holder->told);
	holder->told_at = LB_MAX(time, holder->told_at + 1);
	return emit_row(holders, holder, (struct lb_map_entry){0}, also);
}

struct lb_error *lb_census_write_counters(struct lb_holders *holders, struct lb_holder *holder,
					  uint64_t time, struct lb_sink *also)
{
	static const char *const names[] = {"process.anon_bytes", "process.file_bytes",
					    "process.shared_bytes"};
	const struct lb_footprint *has = &holder->state.footprint;
	const uint64_t values[] = {has->anonymous, has->files, has->shared};
	uint64_t sum = has->memory + has->files, larger = LB_MAX(sum, holder->counted);
	struct lb_catalog *catalog = holders->capture->catalog;
	struct lb_event event = {.stream = LB_STREAM_COUNTER};

	if (larger < LARGE_PROCESS ||
	    (!also && time < holder->counted_at + LB_CENSUS_RETELL &&
	     larger - LB_MIN(sum, holder->counted) < larger / PARTS_IN_A_CHANGE))
		return NULL;
	holder->counted = sum;
	event.at[LB_COL_TIME] = holder->counted_at = LB_MAX(time, holder->counted_at + 1);
	event.at[LB_COL_SOURCE] = lb_add_string(catalog, "process");
	event.at[LB_COL_PORT] = LB_ABSENT;
	for (size_t i = 0; i < LB_COUNT(names); i++) {
		event.at[LB_COL_NAME] = lb_add_string(catalog, names[i]);
		event.at[LB_COL_VALUE] = values[i];
		LB_TRY(emit(holders, holder, &event, also));
	}
	return NULL;
}
