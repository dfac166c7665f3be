/* Decides which rings are read when, so that a flood costs its container first and others never. */
#include "capture/source.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "sources/marks/arenas.h"
#include "sources/marks/records.h"
#include "sources/marks/writers.h"

#define MAX_ARENAS 16384
#define QUIET_BACKLOG (16 * LB_KIB)
#define SNAPSHOT_CREDIT (4 * LB_MIB)
/* The least that a ring gets where many share what credit there is. */
#define LEAST_SHARE 1024

static struct lb_mark_pass history_pass(struct lb_marks *marks, struct lb_watched_arena *arena,
					uint64_t now)
{
	struct lb_marks_tenant *tenant = arena->tenant;

	return (struct lb_mark_pass){marks,	     arena,	     now, marks->capture->sink,
				     tenant->losses, &tenant->credit};
}

static int64_t level_for(enum lb_mark_channel channel, uint64_t backlog)
{
	if (channel == LB_CHANNEL_TRIGGER)
		return LB_CREDIT_FOR_TRIGGERS;
	return backlog <= QUIET_BACKLOG ? LB_CREDIT_FOR_QUIET_RINGS : LB_CREDIT_FOR_BUSY_RINGS;
}

/* Each round starts somewhere else, so that no ring always comes after the credit has run out. */
static size_t rotated(size_t index, size_t count, uint64_t now)
{
	return (index + lb_hash_u64(now) % count) % count;
}

/* A ring that must wait keeps its newest marks by itself. */
static struct lb_error *read_live(struct lb_mark_pass *pass)
{
	struct lb_watched_arena *arena = pass->arena;

	for (size_t i = 0; i < arena->slots.count; i++) {
		uint32_t slot = rotated(i, arena->slots.count, pass->now);

		for (enum lb_mark_channel channel = 0; channel < LB_CHANNEL_COUNT; channel++) {
			struct lb_channel_cursor *cursor =
				&arena->slots.items[slot].channels[channel];
			uint64_t backlog = lb_channel_backlog(arena, slot, channel);

			if (backlog && lb_credit_left(pass->credit) > level_for(channel, backlog))
				LB_TRY(lb_read_channel(pass, slot, channel, cursor,
						       LB_MAIN_CHANNEL_SIZE));
			else if (backlog)
				cursor->deferred = true;
		}
	}
	return NULL;
}

/* Before read_rest(): counts the rings that will have to share each tenant's credit. */
static void count_sharers(struct lb_marks *marks, bool ended_only)
{
	lb_map_for_each(entry, &marks->tenants)
		((struct lb_marks_tenant *)entry->pointer)->sharers = 0;
	lb_vector_for_each(each, &marks->arenas) {
		const struct lb_watched_arena *arena = *each;

		if (ended_only && !arena->ended)
			continue;
		for (size_t slot = 0; slot < arena->slots.count; slot++)
			arena->tenant->sharers +=
				lb_channel_backlog(arena, slot, LB_CHANNEL_MAIN) > LEAST_SHARE;
	}
}

static size_t take_share(struct lb_mark_pass *pass, enum lb_mark_channel channel, uint64_t backlog)
{
	struct lb_marks_tenant *tenant = pass->arena->tenant;
	int64_t share = lb_credit_left(pass->credit) / LB_MAX(tenant->sharers, 1);

	if (channel == LB_CHANNEL_TRIGGER)
		return lb_credit_left(pass->credit) > LB_CREDIT_FOR_TRIGGERS ? LB_SIDE_CHANNEL_SIZE
									     : 0;
	if (channel == LB_CHANNEL_MAIN && backlog > LEAST_SHARE)
		tenant->sharers--;
	return lb_credit_left(pass->credit) > LB_CREDIT_FOR_LAST_MARKS ? LB_MAX(share, LEAST_SHARE)
								       : 0;
}

/* The newest of what is unread in every ring, without moving any cursor. */
static struct lb_error *read_rest(struct lb_mark_pass *pass)
{
	struct lb_watched_arena *arena = pass->arena;

	pass->final = true;
	for (uint32_t slot = 0; slot < arena->slots.count; slot++) {
		for (enum lb_mark_channel channel = 0; channel < LB_CHANNEL_COUNT; channel++) {
			struct lb_channel_cursor cursor =
				arena->slots.items[slot].channels[channel];
			uint64_t backlog = lb_channel_backlog(arena, slot, channel);

			if (!backlog)
				continue;

			size_t limit = take_share(pass, channel, backlog);

			cursor.deferred |= limit < lb_channel_size(channel);
			LB_TRY(lb_read_channel(pass, slot, channel, &cursor, limit));
		}
	}
	return NULL;
}

static struct lb_error *read_open_spans(struct lb_mark_pass *pass, uint64_t time,
					uint64_t min_duration)
{
	for (uint32_t slot = 0; slot < pass->arena->slots.count; slot++) {
		if (lb_credit_left(pass->credit) <= LB_CREDIT_FOR_TRIGGERS) {
			lb_loss_add(&pass->losses[LB_LOSS_OPEN_SPANS],
				    (struct lb_range){time, time}, LB_ABSENT, pass->arena->process);
			break;
		}
		LB_TRY(lb_read_open_spans(pass, slot, time, min_duration));
	}
	return NULL;
}

static struct lb_error *finish_ended(struct lb_marks *marks, uint64_t now)
{
	count_sharers(marks, true);
	for (size_t i = marks->arenas.count; i-- > 0;) {
		struct lb_watched_arena *arena = marks->arenas.items[i];
		struct lb_mark_pass pass = history_pass(marks, arena, now);

		if (!arena->ended || arena->ended > now || !arena->process)
			continue;

		struct lb_error *error = read_rest(&pass);

		if (!error && !lb_capture_is_paused(marks->capture))
			error = read_open_spans(&pass, arena->ended, 0);
		lb_arenas_remove(marks, i);
		LB_TRY(error);
	}
	return NULL;
}

/* Runs from the resolver's queue, after every greeting and exit up to its time. */
static struct lb_error *read_all(void *context, const void *item, size_t size)
{
	struct lb_marks *marks = context;
	uint64_t now = *(const uint64_t *)item;

	lb_arenas_refresh(marks, now);
	LB_TRY(finish_ended(marks, now));
	for (size_t i = 0, count = marks->arenas.count; i < count; i++) {
		struct lb_watched_arena *arena = marks->arenas.items[rotated(i, count, now)];
		struct lb_mark_pass pass = history_pass(marks, arena, now);

		LB_TRY(read_live(&pass));
	}
	return NULL;
}

static struct lb_error *harvest(void *state, uint64_t now)
{
	struct lb_marks *marks = state;

	lb_arenas_queue_news(marks);
	if (marks->arenas.count)
		lb_capture_harvest_by(marks->capture, now + LB_MARKS_INTERVAL);
	/* If the queue is full, the marks wait in their rings. */
	lb_queue_push(marks->capture->queue, now, &now, sizeof(now), read_all, marks);
	return NULL;
}

static struct lb_error *report(struct lb_marks *marks, const lb_loss_tallies losses,
			       struct lb_sink *sink)
{
	for (enum lb_mark_loss loss = 0; loss < LB_LOSS_COUNT; loss++) {
		if (!losses[loss].count)
			continue;

		struct lb_event gap = lb_loss_event(marks->capture->catalog, loss, &losses[loss],
						    lb_recall_task(marks, losses[loss].task));

		LB_TRY(lb_sink_put(sink, &gap));
	}
	return NULL;
}

static struct lb_error *report_losses(struct lb_marks *marks)
{
	lb_map_for_each(entry, &marks->tenants) {
		struct lb_marks_tenant *tenant = entry->pointer;

		LB_TRY(report(marks, tenant->losses, marks->capture->sink));
		memset(tenant->losses, 0, sizeof(tenant->losses));
	}
	return NULL;
}

static struct lb_error *tick(void *state, uint64_t now)
{
	struct lb_marks *marks = state;

	LB_TRY(lb_arenas_recover(marks, now));
	LB_TRY(report_losses(marks));
	lb_tenants_trim(&marks->tenants);
	lb_kept_compact(marks);
	return NULL;
}

/* The list comes before the rings, so that a span that ends meanwhile is in one of them. */
static struct lb_error *look_at(struct lb_marks *marks, struct lb_watched_arena *arena,
				uint64_t now, uint64_t min_duration, struct lb_sink *sink)
{
	LB_CLEANUP(lb_map_release) struct lb_map open_spans = {0};
	lb_loss_tallies losses = {0};
	struct lb_mark_pass pass = {marks,
				    arena,
				    now,
				    sink,
				    losses,
				    &arena->tenant->snapshot_credit,
				    .open_spans = &open_spans};

	LB_TRY(read_open_spans(&pass, now, min_duration));
	if (min_duration)
		return NULL;
	LB_TRY(read_rest(&pass));
	return report(marks, losses, sink);
}

static struct lb_error *ongoing(void *state, uint64_t now, uint64_t min_duration,
				struct lb_sink *sink)
{
	struct lb_marks *marks = state;

	lb_map_for_each(entry, &marks->tenants) {
		struct lb_marks_tenant *tenant = entry->pointer;

		tenant->snapshot_credit = (struct lb_credit){0};
		lb_credit_charge(&tenant->snapshot_credit, LB_CREDIT_FULL - SNAPSHOT_CREDIT);
		if (!min_duration)
			LB_TRY(report(marks, tenant->losses, sink));
	}
	count_sharers(marks, false);
	for (size_t i = 0, count = marks->arenas.count; i < count; i++)
		LB_TRY(look_at(marks, marks->arenas.items[rotated(i, count, now)], now,
			       min_duration, sink));
	return NULL;
}

static void notice(void *state, const struct lb_record *record)
{
	lb_arenas_notice(state, record);
}

static struct lb_error *open_marks(struct lb_capture *capture, void **state)
{
	struct lb_marks *marks = *state = calloc(1, sizeof(*marks));
	struct rlimit descriptors = {0};

	if (!marks)
		return lb_error_no_memory();
	getrlimit(RLIMIT_NOFILE, &descriptors);
	marks->capture = capture;
	marks->max_arenas = LB_MIN(descriptors.rlim_cur / 2, MAX_ARENAS);
	marks->taken_until = capture->harvested > capture->started ? lb_now() : 0;
	lb_kept_init(marks);
	capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_MARK);
	return NULL;
}

static void close_marks(void *state)
{
	struct lb_marks *marks = state;

	lb_error_free(report_losses(marks));
	while (marks->arenas.count)
		lb_arenas_remove(marks, 0);
	lb_vector_release(&marks->arenas);
	lb_vector_release(&marks->news);
	lb_map_release(&marks->by_inode);
	lb_map_release(&marks->by_pid);
	lb_map_release_all(&marks->tenants);
	lb_trace_budget_release(&marks->traces);
	lb_kept_release(marks);
	free(marks);
}

const struct lb_source lb_marks_source = {
	.name = "marks",
	.open = open_marks,
	.close = close_marks,
	.harvest = harvest,
	.tick = tick,
	.ongoing = ongoing,
	.ongoing_is_archived = true,
	.notice = notice,
};
