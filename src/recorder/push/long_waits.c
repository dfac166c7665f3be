#include "recorder/push/long_waits.h"

#include "base/clock.h"
#include "model/weight.h"
#include "store/archive/listing.h"

/* A shorter one will have ended by the next period, or be told then. */
#define SHORTEST_WAIT LB_SECOND
/* Listings take a 400th of the time, with those of the parser that they wait for. */
#define TIME_DIVISOR 400
#define BURST (2 * LB_MINUTE)
#define LONGEST_PAUSE (30 * LB_MINUTE)

static uint64_t thread_of(const struct lb_long_waits *waits, const struct lb_event *wait)
{
	return (uint32_t)lb_get_task(waits->capture->catalog, wait->at[LB_COL_TASK])->tid;
}

bool lb_long_waits_cut(const struct lb_long_waits *waits, struct lb_event *event)
{
	const struct lb_range *told =
		event->stream == LB_STREAM_WAIT
			? lb_map_get_pointer(&waits->told, thread_of(waits, event))
			: NULL;

	/* The thread's earlier waits may be stored late. */
	if (!told || !lb_range_overlap(*told, lb_event_range(event)))
		return true;

	uint64_t left = lb_sub_or_zero(lb_event_end(event), told->until);

	event->at[LB_COL_WEIGHT] = lb_event_weight_of(event, left);
	event->at[LB_COL_DURATION] = left;
	event->at[LB_COL_TIME] = told->until;
	return left;
}

static struct lb_error *take_listed(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_long_waits *waits = LB_CONTAINER_OF(sink, struct lb_long_waits, listing);

	if (event->stream != LB_STREAM_WAIT || event->at[LB_COL_DURATION] < SHORTEST_WAIT)
		return NULL;

	struct lb_range *told =
		lb_map_get_or_add(&waits->told, thread_of(waits, event), sizeof(*told));
	struct lb_event share = *event;

	if (!told)
		return lb_error_no_memory();
	if (!lb_long_waits_cut(waits, &share))
		return NULL;
	/* Its sleep and its wait for a CPU after that are listed apart. */
	*told = told->until < event->at[LB_COL_TIME] ? lb_event_range(event)
						     : lb_range_join(*told, lb_event_range(event));
	waits->listed_until = LB_MAX(waits->listed_until, told->until);
	return lb_sink_put(waits->period, &share);
}

void lb_long_waits_init(struct lb_long_waits *waits, struct lb_capture *capture,
			struct lb_sink *period)
{
	*waits = (struct lb_long_waits){{take_listed}, capture, period};
}

static bool forget_if_before(struct lb_map_entry *entry, void *time)
{
	struct lb_range *told = entry->pointer;
	bool has_ended = told->until < *(uint64_t *)time;

	if (has_ended)
		free(told);
	return has_ended;
}

void lb_long_waits_list(struct lb_long_waits *waits)
{
	uint64_t now = lb_now();

	/* What an earlier listing lacked had ended, and has been stored by now. */
	if (waits->capture->harvested > waits->swept_at + LB_ARCHIVE_LATENESS) {
		lb_map_remove_if(&waits->told, forget_if_before, &waits->listed_before_sweep);
		waits->listed_before_sweep = waits->listed_until;
		waits->swept_at = now;
	}
	if (!lb_rate_allows(&waits->work, now, BURST))
		return;
	lb_capture_ongoing_for_archive(waits->capture, &waits->listing);
	lb_rate_charge(&waits->work, now, LB_MIN((lb_now() - now) * TIME_DIVISOR, LONGEST_PAUSE));
}

void lb_long_waits_release(struct lb_long_waits *waits)
{
	lb_map_release_all(&waits->told);
}
