#include "output/html/budget/readings.h"

#include "base/collections/keyed.h"

static uint64_t key_of(const struct lb_html_reading_cell *cell, uint64_t part)
{
	uint64_t counter = lb_hash_pair((uint64_t)cell->task << 32 | cell->name,
					(uint64_t)cell->device << 32 | cell->port);

	return counter + part;
}

static struct lb_html_reading_cell *cell_for(struct lb_html_readings *readings,
					     const struct lb_html_reading_cell *new)
{
	uint64_t part = lb_grid_part(readings->grid, new->last.time);

	if (readings->next < readings->cells.count) {
		struct lb_html_reading_cell *next = &readings->cells.items[readings->next];

		if (!memcmp(next, new, offsetof(typeof(*new), first)) &&
		    lb_grid_part(readings->grid, next->last.time) == part)
			return next;
	}
	return lb_keyed_item(&readings->index, &readings->cells, key_of(new, part), *new);
}

static bool put(struct lb_html_readings *readings, const struct lb_html_reading_cell *new)
{
	struct lb_html_reading_cell *cell = cell_for(readings, new);

	if (!cell)
		return false;
	readings->next = cell - readings->cells.items + 1;
	if (new->first.time < cell->first.time)
		cell->first = new->first;
	if (new->peak.value > cell->peak.value)
		cell->peak = new->peak;
	if (new->last.time > cell->last.time)
		cell->last = new->last;
	return true;
}

bool lb_html_readings_add(struct lb_html_readings *readings, const struct lb_event *event)
{
	const uint64_t *at = event->at;
	struct lb_html_reading only = {at[LB_COL_TIME], at[LB_COL_VALUE]};

	return put(readings, &(struct lb_html_reading_cell){at[LB_COL_TASK], at[LB_COL_NAME],
							    at[LB_COL_DEVICE], at[LB_COL_PORT] + 1,
							    only, only, only});
}

bool lb_html_readings_regroup(struct lb_html_readings *readings)
{
	LB_CLEANUP(lb_html_readings_release) struct lb_html_readings old = *readings;

	*readings = (struct lb_html_readings){old.grid};
	lb_vector_for_each(cell, &old.cells)
		if (!put(readings, cell))
			return false;
	return true;
}

static struct lb_error *hand_over(const struct lb_html_reading_cell *cell,
				  struct lb_html_reading reading, struct lb_sink *sink)
{
	return lb_sink_put(sink, &(struct lb_event){LB_STREAM_COUNTER,
						    {[LB_COL_TIME] = reading.time,
						     [LB_COL_TASK] = cell->task,
						     [LB_COL_NAME] = cell->name,
						     [LB_COL_DEVICE] = cell->device,
						     [LB_COL_PORT] = cell->port - (uint64_t)1,
						     [LB_COL_VALUE] = reading.value}});
}

struct lb_error *lb_html_readings_finish(struct lb_html_readings *readings, struct lb_sink *sink)
{
	lb_vector_for_each(cell, &readings->cells) {
		uint64_t part = lb_grid_part(readings->grid, cell->last.time);
		bool has_peak = cell->peak.value > cell->last.value;
		uint64_t next = has_peak ? cell->peak.time : cell->last.time;
		bool moved = has_peak || cell->first.value != cell->last.value;

		if (cell->first.time < next &&
		    (moved || !lb_map_get(&readings->index, key_of(cell, part - 1))))
			LB_TRY(hand_over(cell, cell->first, sink));
		if (has_peak)
			LB_TRY(hand_over(cell, cell->peak, sink));
		LB_TRY(hand_over(cell, cell->last, sink));
	}
	lb_html_readings_release(readings);
	return NULL;
}

void lb_html_readings_release(struct lb_html_readings *readings)
{
	lb_vector_release(&readings->cells);
	lb_map_release(&readings->index);
}
