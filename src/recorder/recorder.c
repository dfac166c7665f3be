#include "recorder/recorder.h"

#include <sys/epoll.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/units.h"
#include "recorder/process/setup.h"
#include "recorder/snapshots/description.h"
#include "recorder/snapshots/late_waits.h"
#include "sources/sources.h"

#define MIN_FLUSH_INTERVAL (250 * LB_MILLISECOND)
#define MOST_LOST_TO_A_KILL LB_SECOND
#define SETTLING_STEP (5 * LB_MILLISECOND)
#define RATE_INTERVAL (900 * LB_MILLISECOND)
#define MAY_BE_MISSING "some names or events may be missing"

static sigset_t handled_signals(void)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR2, SIGCHLD};
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < LB_COUNT(numbers); i++)
		sigaddset(&set, numbers[i]);
	return set;
}

void lb_recorder_block_signals(sigset_t *old)
{
	sigset_t set = handled_signals();

	sigprocmask(SIG_BLOCK, &set, old);
}

static struct lb_error *on_signal(struct lb_watch *watch)
{
	struct lb_recorder *recorder = LB_CONTAINER_OF(watch, struct lb_recorder, signal_watch);
	struct signalfd_siginfo signal;

	if (read(recorder->signal_fd, &signal, sizeof(signal)) != sizeof(signal))
		return NULL;
	return recorder->on_signal(recorder, &signal);
}

static struct lb_error *watch_signals(struct lb_recorder *recorder)
{
	sigset_t set = handled_signals();

	recorder->signal_watch.ready = on_signal;
	recorder->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (recorder->signal_fd < 0)
		return lb_error_os(errno, "cannot receive signals");
	return lb_loop_add(&recorder->loop, recorder->signal_fd, EPOLLIN, &recorder->signal_watch);
}

static void count_gap(struct lb_recorder_totals *totals, const struct lb_catalog *catalog,
		      const struct lb_event *gap)
{
	const char *name = lb_get_string(catalog, gap->at[LB_COL_LOST_STREAM]);
	uint64_t lost = gap->at[LB_COL_LOST_COUNT] == LB_ABSENT ? 0 : gap->at[LB_COL_LOST_COUNT];
	enum lb_stream stream = lb_stream_named(name);

	totals->lost_events += lost;
	totals->lost_in[stream] += lost;
	totals->gaps_in[stream]++;
}

static struct lb_error *accept_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct lb_recorder *recorder = LB_CONTAINER_OF(sink, struct lb_recorder, sink);

	recorder->totals.events[event->stream]++;
	if (event->stream == LB_STREAM_GAP)
		count_gap(&recorder->totals, &recorder->catalog, event);
	lb_alarms_observe(&recorder->triggers.alarms, event);
	if (recorder->tap)
		lb_note_error(&recorder->meta.notes, lb_sink_put(&recorder->tap->sink, event));
	if (recorder->late)
		lb_note_error(&recorder->meta.notes, lb_late_waits_offer(recorder->late, event));
	return lb_sink_put(lb_history_sink(recorder->history), event);
}

static void note_shortage(struct lb_notes *notes)
{
	int cause = lb_take_shortage();

	if (cause == ENOMEM)
		lb_note(notes, MAY_BE_MISSING ": the recorder ran out of memory");
	else if (cause)
		lb_note_error(notes, lb_error_os(cause, MAY_BE_MISSING));
}

/* A pause becomes a gap when it ends. Until then, the history must not claim that time. */
static uint64_t complete_until(const struct lb_capture *capture)
{
	return lb_capture_is_paused(capture) ? capture->pause.since : lb_capture_settled(capture);
}

/* Flushes are spaced out, unless by the next harvest a kill would cost more than is promised. */
static bool is_flush_due(const struct lb_recorder *recorder)
{
	const struct lb_capture *capture = &recorder->capture;
	uint64_t saved_until = recorder->meta.covered.until;

	return capture->harvested - recorder->flushed >= MIN_FLUSH_INTERVAL ||
	       (complete_until(capture) > saved_until &&
		capture->next_harvest > saved_until + MOST_LOST_TO_A_KILL);
}

static void flush(struct lb_recorder *recorder)
{
	const struct lb_capture *capture = &recorder->capture;
	struct lb_meta *meta = &recorder->meta;

	meta->covered = (struct lb_range){capture->started, complete_until(capture)};
	lb_note_error(&meta->notes, lb_follow_wall_clock(meta, recorder->settings->history));
	note_shortage(&meta->notes);
	lb_notes_expire(&meta->notes,
			lb_sub_or_zero(meta->covered.until, recorder->settings->history));
	lb_note_error(&meta->notes, lb_history_flush(recorder->history, meta));
	recorder->flushed = capture->harvested;
}

static void measure_rate(struct lb_recorder *recorder, uint64_t now)
{
	uint64_t samples = recorder->totals.events[LB_STREAM_CPU];

	if (now - recorder->rate_time < RATE_INTERVAL)
		return;
	recorder->totals.sample_rate = (double)(samples - recorder->rate_samples) * LB_SECOND /
				       (now - recorder->rate_time);
	recorder->rate_time = now;
	recorder->rate_samples = samples;
}

void lb_recorder_harvest(struct lb_recorder *recorder)
{
	lb_trim_memory(&recorder->trim, recorder->totals.events);
	lb_capture_harvest(&recorder->capture);
	measure_rate(recorder, recorder->capture.harvested);
}

/* Goes on harvesting until no sample from before this call still waits for a file. */
static void harvest_all(struct lb_recorder *recorder)
{
	recorder->capture.is_saving = true;
	lb_recorder_harvest(recorder);
	for (uint64_t until = recorder->capture.harvested;
	     lb_capture_settled(&recorder->capture) < until; lb_recorder_harvest(recorder))
		usleep(SETTLING_STEP / LB_MICROSECOND);
	recorder->capture.is_saving = false;
}

struct lb_error *lb_recorder_check_scope(struct lb_recorder *recorder)
{
	LB_OWNED(lb_cgroups) cgroups = NULL;
	struct lb_perf_abilities abilities;

	LB_TRY(lb_perf_probe(&abilities));
	LB_TRY(lb_cgroups_open("/", &cgroups));
	return lb_scope_refresh(&recorder->scope, cgroups,
				&recorder->settings->capture.runtime_roots);
}

struct lb_error *lb_recorder_open_history(struct lb_recorder *recorder, int history_fd)
{
	if (!recorder->catalog.generation)
		lb_catalog_init(&recorder->catalog);
	recorder->budget.history_in_memory =
		history_fd < 0 ? lb_history_size_of(recorder->settings) : 0;
	return lb_history_new(history_fd, lb_history_size_of(recorder->settings),
			      recorder->settings->history, &recorder->catalog, &recorder->history);
}

struct lb_error *lb_recorder_start(struct lb_recorder *recorder)
{
	lb_prepare_process();
	LB_TRY(lb_loop_open(&recorder->loop));
	recorder->opened = true;
	LB_TRY(watch_signals(recorder));
	LB_TRY(lb_saver_new(&recorder->loop, &recorder->saver));
	LB_TRY(lb_describe_host(&recorder->meta));
	if (recorder->settings->capture.keeps_arguments &&
	    recorder->scope.kind == LB_SCOPE_PROCESS && !recorder->scope.held)
		lb_note_error(&recorder->meta.notes,
			      lb_describe_process(&recorder->meta, recorder->scope.pid));
	recorder->sink.accept = accept_event;
	recorder->capture = (struct lb_capture){
		.settings = &recorder->settings->capture,
		.source_types = lb_sources,
		.scope = &recorder->scope,
		.loop = &recorder->loop,
		.catalog = &recorder->catalog,
		.meta = &recorder->meta,
		.sink = &recorder->sink,
	};
	recorder->trim = (struct lb_memory_trim){&recorder->capture, recorder->history};
	recorder->budget.capture = &recorder->capture;
	recorder->budget.say = recorder->say;
	lb_triggers_init(&recorder->triggers, &recorder->capture, recorder->snapshot_prefix,
			 recorder->say);
	lb_triggers_configure(&recorder->triggers, recorder->settings);
	LB_TRY(lb_capture_open(&recorder->capture));
	lb_budget_configure(&recorder->budget, recorder->settings);
	recorder->triggers.alarms.matcher.started = lb_now();
	recorder->rate_time = recorder->capture.started;
	flush(recorder);
	return lb_archiver_start(&recorder->archiver, recorder->history, &recorder->loop);
}

struct listing {
	struct lb_sink sink;
	struct lb_sink *next;
	struct lb_recorder *recorder;
};

static struct lb_error *accept_listed(struct lb_sink *sink, const struct lb_event *event)
{
	struct listing *listing = LB_CONTAINER_OF(sink, struct listing, sink);
	struct lb_recorder *recorder = listing->recorder;

	if (recorder->tap)
		lb_note_error(&recorder->meta.notes, lb_sink_put(recorder->tap->ongoing, event));
	return lb_sink_put(listing->next, event);
}

static void add_ongoing(struct lb_recorder *recorder, uint64_t end, bool for_archive,
			struct lb_sink *sink)
{
	LB_CLEANUP(lb_late_waits_release)
	struct lb_late_waits late = {&recorder->catalog, sink, end,
				     recorder->capture.settings->waits};
	struct listing listing = {{accept_listed}, lb_late_waits_listing(&late), recorder};

	if (for_archive)
		lb_capture_ongoing_for_archive(&recorder->capture, &listing.sink);
	else
		lb_capture_ongoing(&recorder->capture, 0, &listing.sink);
	recorder->late = &late;
	harvest_all(recorder);
	recorder->late = NULL;
}

void lb_recorder_end_tap(struct lb_recorder *recorder)
{
	harvest_all(recorder);

	struct lb_tap *tap = LB_STEAL(recorder->tap);

	add_ongoing(recorder, lb_capture_settled(&recorder->capture), true, &tap->sink);
}

static void describe_excerpt(struct lb_recorder *recorder, struct lb_meta *meta, uint64_t since)
{
	/* What was read for this snapshot may have changed them since the flush. */
	lb_vector_for_each(property, &recorder->meta.properties)
		lb_note_error(&recorder->meta.notes,
			      lb_meta_set(meta, property->key, "%s", property->value));
	lb_budget_forget(&recorder->budget, meta, since);
	lb_notes_release(&meta->notes);
	lb_notes_add_all(&meta->notes, &recorder->meta.notes);
	lb_notes_expire(&meta->notes, since);
}

static struct lb_error *make_excerpt(struct lb_recorder *recorder, const struct lb_save *save,
				     struct lb_excerpt **excerpt)
{
	uint64_t since = save->since;
	bool is_unsealed = save->is_unsealed;

	harvest_all(recorder);
	flush(recorder);

	uint64_t oldest = lb_sub_or_zero(recorder->capture.harvested, recorder->settings->history);
	/* Sources that are read last hand over events from just after the harvest began. */
	struct lb_range range = {is_unsealed ? since : LB_MAX(since, oldest), lb_now()};

	LB_TRY(is_unsealed ? lb_history_unsealed(recorder->history, range, excerpt)
			   : lb_history_excerpt(recorder->history, range, excerpt));

	struct lb_meta *meta = &(*excerpt)->meta;

	(*excerpt)->stretch = recorder->archiver.newest;
	meta->covered.until = lb_capture_settled(&recorder->capture);
	if (!save->skips_ongoing)
		add_ongoing(recorder, meta->covered.until, false, &(*excerpt)->sink);
	describe_excerpt(recorder, meta, is_unsealed ? meta->covered.since : range.since);
	recorder->totals.snapshots += !is_unsealed;
	return NULL;
}

struct lb_error *lb_recorder_excerpt(struct lb_recorder *recorder, uint64_t since,
				     struct lb_excerpt **excerpt)
{
	return make_excerpt(recorder, &(struct lb_save){.since = since}, excerpt);
}

struct unfinished_only {
	struct lb_sink sink;
	struct lb_sink *next;
};

static struct lb_error *accept_unfinished(struct lb_sink *sink, const struct lb_event *event)
{
	struct unfinished_only *filter = LB_CONTAINER_OF(sink, struct unfinished_only, sink);

	return event->at[LB_COL_ONGOING] ? lb_sink_put(filter->next, event) : NULL;
}

/* All else that a snapshot would be given now is stored soon, and so is in the next stretch. */
static void seal_stretch(struct lb_recorder *recorder, bool is_last)
{
	bool is_paused = lb_capture_is_paused(&recorder->capture);

	harvest_all(recorder);
	flush(recorder);

	struct lb_excerpt *stretch = lb_archiver_cut(&recorder->archiver);

	if (!stretch)
		return;

	struct unfinished_only filter = {{accept_unfinished}, &stretch->sink};

	if (is_paused)
		stretch->meta.covered.until = lb_capture_settled(&recorder->capture);
	add_ongoing(recorder, stretch->meta.covered.until, true,
		    is_last ? &stretch->sink : &filter.sink);
	describe_excerpt(recorder, &stretch->meta, stretch->meta.covered.since);
	lb_archiver_submit(&recorder->archiver, is_paused);
}

struct lb_error *lb_recorder_run(struct lb_recorder *recorder, uint64_t deadline)
{
	const struct lb_capture *capture = &recorder->capture;

	while (!recorder->stopping && lb_now() < deadline) {
		lb_triggers_poll(&recorder->triggers);
		if (lb_triggers_next_due(&recorder->triggers) <= lb_now())
			lb_recorder_submit(recorder, lb_triggers_take(&recorder->triggers));

		uint64_t wake = lb_triggers_next_due(&recorder->triggers);

		wake = LB_MIN(wake, deadline);
		LB_TRY(lb_loop_wait(&recorder->loop, LB_MIN(wake, capture->next_harvest)));
		if (recorder->stopping || lb_now() < capture->next_harvest)
			continue;
		lb_recorder_harvest(recorder);
		if (recorder->tap)
			recorder->tap->after_harvest(recorder->tap);
		if (lb_archiver_is_thinning(&recorder->archiver))
			lb_budget_excuse(&recorder->budget);
		else
			lb_budget_enforce(&recorder->budget, recorder->totals.events[LB_STREAM_CPU],
					  recorder->totals.sample_rate);
		if (!lb_capture_is_paused(capture) &&
		    lb_archiver_is_due(&recorder->archiver, capture->harvested))
			seal_stretch(recorder, false);
		else if (is_flush_due(recorder))
			flush(recorder);
	}
	return NULL;
}

struct lb_error *lb_recorder_reconfigure(struct lb_recorder *recorder,
					 const struct lb_recorder_settings *settings,
					 bool recapture)
{
	const struct lb_capture_settings *before = recorder->capture.settings;
	struct lb_error *error =
		recapture ? lb_capture_reopen(&recorder->capture, &settings->capture) : NULL;

	if (error) {
		lb_note_error_as(&recorder->meta.notes, LB_NOTE_SOURCE,
				 lb_capture_reopen(&recorder->capture, before));
		lb_budget_configure(&recorder->budget, recorder->settings);
		return error;
	}
	recorder->settings = settings;
	lb_history_set_span(recorder->history, settings->history);
	lb_archiver_configure(&recorder->archiver, settings);
	lb_recorder_harvest(recorder);
	lb_budget_configure(&recorder->budget, recorder->settings);
	lb_triggers_configure(&recorder->triggers, recorder->settings);
	return NULL;
}

static struct lb_error *submit(struct lb_recorder *recorder, struct lb_save *save)
{
	/* Whoever cleared the snapshots away may have taken their directory too. */
	if (save->path && lb_ends_with(recorder->snapshot_prefix, "/"))
		mkdir(recorder->snapshot_prefix, 0700);
	if (save->trigger)
		lb_archiver_note_trigger(&recorder->archiver, save->trigger->time);
	LB_TRY(make_excerpt(recorder, save, &save->excerpt));
	if (save->trigger)
		LB_TRY(lb_trigger_info_copy(&save->excerpt->meta.trigger, save->trigger));
	return lb_saver_submit(recorder->saver, save);
}

void lb_recorder_submit(struct lb_recorder *recorder, struct lb_save save)
{
	save.fd = -1;
	save.error = save.path || save.is_nameless ? submit(recorder, &save) : lb_error_no_memory();
	if (!save.error)
		return;
	lb_save_report(&save);
	lb_save_release(&save);
}

void lb_recorder_save_owed(struct lb_recorder *recorder)
{
	lb_saver_finish(recorder->saver);
	/* Counted, since each snapshot's own harvest may raise more. */
	for (size_t owed = recorder->triggers.alarms.pending.count; owed; owed--) {
		lb_recorder_submit(recorder, lb_triggers_take(&recorder->triggers));
		lb_saver_finish(recorder->saver);
	}
}

static void report_saved(void *context, struct lb_save *save)
{
	struct lb_recorder *recorder = context;

	if (save->error)
		recorder->say("cannot save a snapshot: %s", save->error->message);
	else
		recorder->say("saved %s (%s)", save->path, lb_format_size(save->totals.bytes).text);
}

void lb_recorder_save(struct lb_recorder *recorder, char *path, const char *second_path)
{
	struct lb_save save = {
		.path = path,
		.second_path = second_path ? strdup(second_path) : NULL,
		.done = report_saved,
		.context = recorder,
	};

	lb_recorder_submit(recorder, save);
}

void lb_recorder_save_on_signal(struct lb_recorder *recorder, const char *second_path)
{
	lb_recorder_save(recorder, lb_snapshot_path(recorder->snapshot_prefix, "signal"),
			 second_path);
}

void lb_recorder_close(struct lb_recorder *recorder)
{
	if (lb_archiver_finish(&recorder->archiver)) {
		seal_stretch(recorder, true);
	} else if (recorder->flushed) {
		harvest_all(recorder);
		flush(recorder);
	}
	lb_archiver_release(&recorder->archiver);
	if (recorder->opened) {
		lb_saver_free(recorder->saver);
		lb_capture_close(&recorder->capture);
		lb_close(&recorder->signal_fd);
		lb_loop_close(&recorder->loop);
	}
	lb_triggers_release(&recorder->triggers);
	lb_history_free(recorder->history);
	lb_catalog_release(&recorder->catalog);
	lb_scope_release(&recorder->scope);
	lb_meta_release(&recorder->meta);
}
