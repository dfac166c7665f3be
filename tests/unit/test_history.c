#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "emulator.h"
#include "recording.h"
#include "store/history/file.h"
#include "store/history/history.h"

#define START (1000 * LB_SECOND)
#define STEP LB_MILLISECOND
#define IN_MEMORY (-1)

/* Each event follows from its stream and time, so a reader can check any that it is given. */
struct recorder {
	struct lb_catalog catalog;
	struct lb_history *history;
	struct lb_meta meta;
	uint64_t now;
};

static void start(struct recorder *recorder, int fd, uint64_t size, uint64_t span)
{
	*recorder = (struct recorder){.now = START, .meta.covered.since = START};
	lb_catalog_init(&recorder->catalog);
	assert_ok(lb_meta_set(&recorder->meta, "host", "node-1"));
	assert_ok(lb_history_new(fd, size, span, &recorder->catalog, &recorder->history));
}

static void stop(struct recorder *recorder)
{
	lb_history_free(recorder->history);
	lb_meta_release(&recorder->meta);
	lb_catalog_release(&recorder->catalog);
}

#define RECORDER LB_CLEANUP(stop) struct recorder

static struct lb_event event_at(struct lb_catalog *catalog, enum lb_stream stream, uint64_t time)
{
	uint64_t seed = time + stream;

	return random_event(catalog, stream, time, &seed);
}

static void record(struct recorder *recorder, uint32_t streams, size_t steps)
{
	for (; steps--; recorder->now += STEP) {
		if (recorder->now / STEP % 777 == 0)
			lb_catalog_clear(&recorder->catalog);
		for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
			if (!(streams & LB_STREAM_BIT(stream)))
				continue;

			struct lb_event event = event_at(&recorder->catalog, stream, recorder->now);

			assert_ok(lb_sink_put(lb_history_sink(recorder->history), &event));
		}
	}
}

static struct lb_error *flush(struct recorder *recorder)
{
	recorder->meta.covered.until = recorder->now - 1;

	struct lb_error *error = lb_history_flush(recorder->history, &recorder->meta);

	lb_history_wait(recorder->history);
	return error;
}

static void record_and_flush(struct recorder *recorder, uint32_t streams, size_t steps,
			     size_t rounds)
{
	while (rounds--) {
		record(recorder, streams, steps);
		assert_ok(flush(recorder));
	}
}

static void save_and_read(struct lb_excerpt *excerpt, struct contents *contents)
{
	LB_AUTOCLOSE int fd = new_file();
	struct lb_excerpt_totals totals;

	assert_ok(lb_excerpt_save(excerpt, fd, &totals));
	lb_excerpt_free(excerpt);
	assert_ok(read_contents(fd, contents));
	assert_false(lb_snapshot_damaged(contents->snapshot));
	assert_memory_equal(totals.events, contents->counts, sizeof(totals.events));
	assert_int_equal(totals.bytes, lseek(fd, 0, SEEK_END));
}

static void snap(struct recorder *recorder, struct lb_range range, struct contents *contents)
{
	struct lb_excerpt *excerpt;

	assert_ok(lb_history_excerpt(recorder->history, range, &excerpt));
	save_and_read(excerpt, contents);
}

static void recover(int fd, struct contents *contents)
{
	struct lb_excerpt *excerpt;

	assert_ok(lb_history_recover(fd, &excerpt));
	save_and_read(excerpt, contents);
}

static bool is_gap_in(const struct contents *contents, const struct lb_event *event,
		      enum lb_stream stream)
{
	return event->stream == LB_STREAM_GAP &&
	       strcmp(lb_get_string(&contents->catalog, event->at[LB_COL_LOST_STREAM]),
		      lb_stream_schemas[stream].name) == 0;
}

static const struct lb_event *find_gap(const struct contents *contents, enum lb_stream stream,
				       const char *reason)
{
	lb_vector_for_each(event, &contents->events)
		if (is_gap_in(contents, event, stream) &&
		    strcmp(lb_get_string(&contents->catalog, event->at[LB_COL_REASON]), reason) ==
			    0)
			return event;
	return NULL;
}

/* The promise of the history: each event is there exactly as it was, once, or lies in a gap. */
static void assert_accounted_for(const struct contents *contents, enum lb_stream stream)
{
	struct lb_range covered = lb_snapshot_meta(contents->snapshot)->covered;
	LB_AUTOFREE bool *present = calloc((covered.until - START) / STEP + 1, sizeof(bool));
	LB_CLEANUP(lb_vector_release) LB_VECTOR(struct lb_range) gaps = {0};
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;

	lb_catalog_init(&catalog);
	lb_vector_for_each(event, &contents->events) {
		uint64_t time = event->at[LB_COL_TIME];

		if (is_gap_in(contents, event, stream))
			assert_true(lb_vector_push(&gaps,
						   (struct lb_range){time, lb_event_end(event)}));
		if (event->stream != stream)
			continue;

		struct lb_event expected = event_at(&catalog, stream, time);

		assert_int_equal(event_digest(&contents->catalog, event),
				 event_digest(&catalog, &expected));
		if (time > covered.until)
			continue;
		assert_false(present[(time - START) / STEP]);
		present[(time - START) / STEP] = true;
	}
	for (uint64_t time = (covered.since + STEP - 1) / STEP * STEP; time <= covered.until;
	     time += STEP) {
		bool known = present[(time - START) / STEP];

		lb_vector_for_each(gap, &gaps)
			known |= gap->since <= time && time <= gap->until;
		assert_true(known);
	}
}

#define CPU LB_STREAM_BIT(LB_STREAM_CPU)
#define WAIT LB_STREAM_BIT(LB_STREAM_WAIT)
#define FAULT LB_STREAM_BIT(LB_STREAM_FAULT)

static void every_stream_comes_back_and_nothing_is_consumed(void **state)
{
	LB_AUTOCLOSE int fd = new_file();

	for (int in_file = 0; in_file < 2; in_file++) {
		RECORDER recorder;

		start(&recorder, in_file ? fd : IN_MEMORY, 16 * LB_MIB, LB_HOUR);
		for (size_t round = 1; round <= 3; round++) {
			CONTENTS contents;

			record_and_flush(&recorder, LB_ALL_STREAMS, 100, 4);
			snap(&recorder, LB_ALL_TIME, &contents);
			for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
				assert_int_equal(contents.counts[stream], 400 * round);
				assert_accounted_for(&contents, stream);
			}
			assert_string_equal(
				lb_meta_get(lb_snapshot_meta(contents.snapshot), "host"), "node-1");
		}
	}
	assert_int_equal(lseek(fd, 0, SEEK_END), 16 * LB_MIB);
}

static void an_excerpt_holds_its_range_past_the_span(void **state)
{
	struct lb_range range = {START + 2500 * STEP, START + 2600 * STEP - 1};
	struct lb_excerpt *excerpt;
	RECORDER recorder;
	CONTENTS contents;

	start(&recorder, IN_MEMORY, 2 * LB_MIB, 8 * LB_SECOND);
	record_and_flush(&recorder, CPU, 500, 14);
	assert_ok(lb_history_excerpt(recorder.history, range, &excerpt));

	struct lb_event ongoing = event_at(&recorder.catalog, LB_STREAM_WAIT, START);
	uint64_t digest = event_digest(&recorder.catalog, &ongoing);

	assert_ok(lb_sink_put(&excerpt->sink, &ongoing));
	record_and_flush(&recorder, CPU, 500, 28);
	save_and_read(excerpt, &contents);
	assert_memory_equal(&lb_snapshot_meta(contents.snapshot)->covered, &range, sizeof(range));
	assert_int_equal(contents.counts[LB_STREAM_CPU], 100);
	assert_int_equal(contents.events.count, 101);
	assert_int_equal(event_digest(&contents.catalog, &contents.events.items[100]), digest);
	assert_accounted_for(&contents, LB_STREAM_CPU);
}

struct slow_save {
	struct lb_excerpt *excerpt;
	int fd;
};

static void *save_slowly(void *argument)
{
	struct slow_save *save = argument;

	return lb_excerpt_save(save->excerpt, save->fd, NULL);
}

static void record_bytes(struct recorder *recorder, uint64_t bytes)
{
	uint64_t end = lb_history_use_of(recorder->history, LB_STREAM_CPU).written + bytes;

	while (lb_history_use_of(recorder->history, LB_STREAM_CPU).written < end)
		record_and_flush(recorder, CPU, 1000, 1);
}

/* One is saved while the ring turns, and one waits until nothing of it is left there. */
static void an_excerpt_loses_nothing_to_laps_of_the_ring(void **state)
{
	for (int in_file = false; in_file <= true; in_file++) {
		LB_AUTOCLOSE int fd = in_file ? new_file() : IN_MEMORY, saved = new_file();
		struct slow_save save = {.fd = saved};
		struct lb_excerpt *waiting;
		RECORDER recorder;
		CONTENTS at_once, meanwhile, afterwards;
		pthread_t thread;
		void *error;

		start(&recorder, fd, 2 * LB_MIB, LB_HOUR);
		record_bytes(&recorder, LB_MIB);
		snap(&recorder, LB_ALL_TIME, &at_once);
		assert_ok(lb_history_excerpt(recorder.history, LB_ALL_TIME, &save.excerpt));
		assert_ok(lb_history_excerpt(recorder.history, LB_ALL_TIME, &waiting));
		record_bytes(&recorder, 200 * LB_KIB);
		assert_int_equal(pthread_create(&thread, NULL, save_slowly, &save), 0);
		record_bytes(&recorder, LB_MIB);
		pthread_join(thread, &error);
		assert_ok(error);
		lb_excerpt_free(save.excerpt);
		assert_ok(read_contents(saved, &meanwhile));
		save_and_read(waiting, &afterwards);
		assert_true(at_once.counts[LB_STREAM_CPU] > 1000);
		assert_int_equal(meanwhile.digest, at_once.digest);
		assert_int_equal(afterwards.digest, at_once.digest);
	}
}

static void what_cannot_be_set_aside_is_a_gap(void **state)
{
	struct lb_excerpt *excerpts[LB_MAX_UNWRITTEN / (256 * LB_KIB)];
	RECORDER recorder;
	CONTENTS whole, cut;

	start(&recorder, IN_MEMORY, 2 * LB_MIB, LB_HOUR);
	lb_history_set_scratch_directory(recorder.history, "/dev/null");
	record_bytes(&recorder, 400 * LB_KIB);
	snap(&recorder, LB_ALL_TIME, &whole);
	for (size_t i = 0; i < LB_COUNT(excerpts); i++)
		assert_ok(lb_history_excerpt(recorder.history, LB_ALL_TIME, &excerpts[i]));
	record_bytes(&recorder, LB_MIB);
	for (size_t i = 1; i < LB_COUNT(excerpts); i++)
		lb_excerpt_free(excerpts[i]);
	save_and_read(excerpts[0], &cut);
	assert_in_range(cut.counts[LB_STREAM_CPU], 1, whole.counts[LB_STREAM_CPU] - 1);
	assert_non_null(find_gap(&cut, LB_STREAM_CPU, LB_OVERWRITTEN));
	assert_accounted_for(&cut, LB_STREAM_CPU);
}

static void a_storm_evicts_nothing_of_another_stream(void **state)
{
	uint64_t lost_until = 0;
	RECORDER recorder;
	CONTENTS contents;

	start(&recorder, IN_MEMORY, LB_MIB, LB_HOUR);
	record_and_flush(&recorder, CPU | FAULT, 500, 1);
	record_and_flush(&recorder, FAULT, 20000, 1);
	snap(&recorder, LB_ALL_TIME, &contents);
	assert_int_equal(contents.counts[LB_STREAM_CPU], 500);
	assert_null(find_gap(&contents, LB_STREAM_CPU, "history overwritten"));
	assert_in_range(contents.counts[LB_STREAM_FAULT], 200, 5000);
	assert_accounted_for(&contents, LB_STREAM_FAULT);
	assert_int_equal(lb_history_whole_since(recorder.history, LB_STREAM_CPU), 0);
	lb_vector_for_each(event, &contents.events)
		if (is_gap_in(&contents, event, LB_STREAM_FAULT))
			lost_until = LB_MAX(lost_until, lb_event_end(event));
	assert_int_equal(lb_history_whole_since(recorder.history, LB_STREAM_FAULT) - 1, lost_until);
}

/* Tenant 0 is the quiet one. The others' events each have a container and names of their own. */
static void put_for(struct recorder *recorder, enum lb_stream stream, int tenant, uint64_t *seed)
{
	struct lb_catalog *catalog = &recorder->catalog;
	uint64_t usual = 1;
	struct lb_event event =
		random_event(catalog, stream, recorder->now, tenant ? seed : &usual);
	lb_id root = lb_add_string(catalog, (char[]){'/', 'a' + tenant, '\0'});
	lb_id container =
		lb_add_container(catalog, (struct lb_container){1 + tenant, .cgroup = root});

	if (tenant)
		container = lb_add_container(
			catalog, (struct lb_container){next_random(seed), .owner = container});
	event.at[LB_COL_TASK] =
		lb_add_task(catalog, (struct lb_task){.pid = 1, .container = container});
	assert_ok(lb_sink_put(lb_history_sink(recorder->history), &event));
}

static void assert_only_floods_lost(const struct contents *contents, enum lb_stream stream,
				    uint64_t quiet, uint64_t all)
{
	const struct lb_catalog *catalog = &contents->catalog;
	uint64_t kept = 0, quiet_kept = 0, lost = 0;

	lb_vector_for_each(event, &contents->events) {
		const struct lb_task *task = lb_get_task(catalog, event->at[LB_COL_TASK]);
		bool is_quiet = lb_get_container(catalog, task->container)->instance == 1;

		if (task->pid == 1) {
			kept++;
			quiet_kept += is_quiet;
		} else {
			assert_true(task->container && !is_quiet);
			lost += event->at[LB_COL_LOST_COUNT];
		}
	}
	assert_int_equal(quiet_kept, quiet);
	assert_true(lost > kept);
	/* Gaps about gaps are evicted in turn. */
	if (stream != LB_STREAM_GAP)
		assert_int_equal(kept + lost, all);
}

static void floods_evict_nothing_of_a_quiet_tenant(void **state)
{
	skip_if_emulated();
	for (size_t run = 0; run < 2 * LB_STREAM_COUNT; run++) {
		enum lb_stream stream = run / 2;
		int floods = run % 2 ? 10 : 1;
		LB_AUTOCLOSE int fd = new_file();
		uint64_t seed = 1, rounds = 0, all = 0;
		RECORDER recorder;
		CONTENTS live;
		CONTENTS recovered;

		start(&recorder, fd, 2 * LB_MIB, LB_HOUR);
		for (struct lb_history_use use = {0}; use.written <= 3 * use.share;
		     use = lb_history_use_of(recorder.history, stream), rounds++) {
			for (int i = 0; i < 1000; i++, all++, recorder.now++)
				put_for(&recorder, stream, i ? 1 + i % floods : 0, &seed);
			lb_catalog_clear(&recorder.catalog);
			assert_ok(flush(&recorder));
		}
		snap(&recorder, LB_ALL_TIME, &live);
		assert_only_floods_lost(&live, stream, rounds, all);
		recover(fd, &recovered);
		assert_int_equal(live.digest, recovered.digest);
	}
}

static void names_survive_many_wraps(void **state)
{
	skip_if_emulated();

	LB_AUTOCLOSE int fd = new_file();
	uint64_t seed = 1;
	RECORDER recorder;

	start(&recorder, fd, LB_HISTORY_MIN_SIZE, LB_HOUR);
	record_and_flush(&recorder, CPU | WAIT, 1000, 2);
	for (int round = 0; round < 30; round++) {
		CONTENTS live;
		CONTENTS recovered;

		record_and_flush(&recorder, CPU | WAIT, 1 + random_below(&seed, 200), 10);
		snap(&recorder, LB_ALL_TIME, &live);
		recover(fd, &recovered);
		assert_int_equal(live.digest, recovered.digest);
		assert_non_null(find_gap(&live, LB_STREAM_WAIT, "history overwritten"));
		assert_true(live.counts[LB_STREAM_CPU] > 300);
		assert_accounted_for(&live, LB_STREAM_CPU);
		assert_accounted_for(&live, LB_STREAM_WAIT);
	}
}

static void what_is_older_than_the_span_goes_without_a_gap(void **state)
{
	RECORDER recorder;
	CONTENTS contents;
	CONTENTS widened;

	/* The ring is lapped several times, but never within a span. */
	start(&recorder, IN_MEMORY, LB_MIB, LB_SECOND);
	record_and_flush(&recorder, CPU, 250, 100);
	snap(&recorder, LB_ALL_TIME, &contents);
	assert_int_equal(contents.counts[LB_STREAM_CPU], 1000);
	assert_int_equal(contents.counts[LB_STREAM_GAP], 0);
	assert_accounted_for(&contents, LB_STREAM_CPU);

	lb_history_set_span(recorder.history, LB_HOUR);
	record_and_flush(&recorder, CPU, 250, 2);
	snap(&recorder, LB_ALL_TIME, &widened);
	assert_int_equal(widened.counts[LB_STREAM_CPU], 1500);
	assert_accounted_for(&widened, LB_STREAM_CPU);
}

static void limit_writes_to(rlim_t offset)
{
	struct rlimit limit;

	signal(SIGXFSZ, SIG_IGN);
	assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
	limit.rlim_cur = LB_MIN(offset, limit.rlim_max);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void fail_writes_to_rings(int fd, uint64_t size)
{
	struct lb_history_file layout;

	lb_history_file_plan(&layout, fd, size);
	limit_writes_to(layout.shares[0].offset);
}

static void a_short_outage_of_the_disk_loses_nothing(void **state)
{
	LB_AUTOCLOSE int fd = new_file();
	RECORDER recorder;
	CONTENTS live;
	CONTENTS recovered_meanwhile;
	CONTENTS recovered;

	start(&recorder, fd, 4 * LB_MIB, LB_HOUR);
	record_and_flush(&recorder, CPU, 100, 2);
	fail_writes_to_rings(fd, 4 * LB_MIB);
	record_and_flush(&recorder, CPU, 100, 1);
	record(&recorder, CPU, 100);

	struct lb_error *error = flush(&recorder);

	limit_writes_to(RLIM_INFINITY);
	assert_fails(error, "cannot write the history: file too large");
	snap(&recorder, LB_ALL_TIME, &live);
	assert_int_equal(live.events.count, 400);
	assert_accounted_for(&live, LB_STREAM_CPU);
	recover(fd, &recovered_meanwhile);
	assert_int_equal(recovered_meanwhile.events.count, 200);
	assert_accounted_for(&recovered_meanwhile, LB_STREAM_CPU);
	lb_error_free(flush(&recorder));
	recover(fd, &recovered);
	assert_int_equal(live.digest, recovered.digest);
}

static void a_long_outage_becomes_one_gap(void **state)
{
	skip_if_emulated();

	LB_AUTOCLOSE int fd = new_file();
	RECORDER recorder;

	start(&recorder, fd, 4 * LB_MIB, LB_HOUR);
	record_and_flush(&recorder, CPU, 100, 2);
	fail_writes_to_rings(fd, 4 * LB_MIB);
	/* Each of these flushes writes a state, and nothing else. */
	for (size_t i = 0;
	     i < LB_MAX_UNWRITTEN / (LB_SHARE_COUNT * sizeof(struct lb_stream_ring_state)); i++) {
		record(&recorder, CPU, !i);
		lb_error_free(flush(&recorder));
	}
	for (size_t i = 0; i < 3; i++) {
		record(&recorder, CPU, 1000);
		lb_error_free(flush(&recorder));
	}
	limit_writes_to(RLIM_INFINITY);
	assert_fails(flush(&recorder), "cannot write the history: file too large");
	for (size_t stored = 301; stored < 600; stored += 100) {
		CONTENTS live;
		CONTENTS recovered;

		record_and_flush(&recorder, CPU, 100, 1);
		snap(&recorder, LB_ALL_TIME, &live);
		recover(fd, &recovered);
		assert_int_equal(live.digest, recovered.digest);
		assert_int_equal(live.counts[LB_STREAM_CPU], stored);
		assert_int_equal(live.counts[LB_STREAM_GAP], 1);
		assert_int_equal(find_gap(&live, LB_STREAM_CPU, "history write failed")
					 ->at[LB_COL_LOST_COUNT],
				 3000);
		assert_accounted_for(&live, LB_STREAM_CPU);
	}
}

static void an_event_too_large_for_its_share_is_a_gap(void **state)
{
	struct lb_event event = {.stream = LB_STREAM_MARK, .at[LB_COL_TIME] = START};
	static char name[60000];
	uint64_t seed = 1;
	RECORDER recorder;
	CONTENTS contents;

	start(&recorder, IN_MEMORY, LB_HISTORY_MIN_SIZE, LB_HOUR);
	for (size_t i = 0; i < sizeof(name) - 1; i++)
		name[i] = 1 + random_below(&seed, 255);
	event.at[LB_COL_NAME] = lb_add_string(&recorder.catalog, name);
	assert_ok(lb_sink_put(lb_history_sink(recorder.history), &event));
	recorder.now += STEP;
	assert_fails(flush(&recorder), "outgrow");
	record_and_flush(&recorder, LB_STREAM_BIT(LB_STREAM_MARK), 10, 1);
	snap(&recorder, LB_ALL_TIME, &contents);
	assert_int_equal(contents.counts[LB_STREAM_MARK], 10);
	assert_accounted_for(&contents, LB_STREAM_MARK);
}

static void record_until_killed(int fd, uint64_t seed, _Atomic uint64_t *flushed)
{
	struct recorder recorder;

	alarm(60);
	start(&recorder, fd, LB_HISTORY_MIN_SIZE, LB_HOUR);
	for (;;) {
		if (!random_below(&seed, 5))
			assert_ok(lb_meta_set(&recorder.meta, "changes", "%" PRIu64, recorder.now));
		record_and_flush(&recorder, CPU | FAULT, 1 + random_below(&seed, 40), 1);
		*flushed = recorder.meta.covered.until;
	}
}

static void a_killed_writer_leaves_all_that_it_flushed(void **state)
{
	_Atomic uint64_t *flushed = mmap(NULL, sizeof(*flushed), PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	skip_if_emulated();
	for (uint64_t round = 0, seed = 1; round < 200; round++) {
		LB_AUTOCLOSE int fd = new_file();
		uint64_t moment = START + random_below(&seed, 600) * STEP;
		CONTENTS contents;

		*flushed = 0;

		pid_t writer = fork();

		assert_true(writer >= 0);
		if (!writer)
			record_until_killed(fd, seed, flushed);
		while (*flushed < moment) {
			assert_int_equal(waitpid(writer, NULL, WNOHANG), 0);
			usleep(100);
		}
		kill(writer, SIGKILL);
		waitpid(writer, NULL, 0);
		recover(fd, &contents);

		const struct lb_meta *meta = lb_snapshot_meta(contents.snapshot);

		assert_true(meta->covered.until >= *flushed);
		assert_string_equal(lb_meta_get(meta, "host"), "node-1");
		assert_int_equal(meta->notes.list.count, 0);
		assert_accounted_for(&contents, LB_STREAM_CPU);
		assert_accounted_for(&contents, LB_STREAM_FAULT);
	}
	munmap((void *)flushed, sizeof(*flushed));
}

/* Each sector of the disk holds what it held at one of several moments, laps apart. */
static void a_power_cut_leaves_whole_records_and_gaps(void **state)
{
	skip_if_emulated();

	static uint8_t images[6][LB_HISTORY_MIN_SIZE];
	LB_AUTOCLOSE int fd = new_file();
	uint64_t seed = 1, damaged = 0, saved = 0;
	RECORDER recorder;

	start(&recorder, fd, sizeof(images[0]), LB_HOUR);
	for (size_t i = 0; i < LB_COUNT(images); i++) {
		record_and_flush(&recorder, CPU | FAULT, 20, 15);
		assert_true(lb_read_all_at(fd, images[i], sizeof(images[i]), 0));
	}
	for (int round = 0; round < 200; round++) {
		size_t sector = round % 2 ? 512 : 4096, odds = 1 + random_below(&seed, 40);
		CONTENTS contents;

		for (size_t at = 0; at < sizeof(images[0]); at += sector) {
			size_t age = random_below(&seed, odds)
					     ? 0
					     : random_below(&seed, LB_COUNT(images));

			assert_true(lb_write_all_at(fd, images[LB_COUNT(images) - 1 - age] + at,
						    sector, at));
		}
		recover(fd, &contents);
		assert_accounted_for(&contents, LB_STREAM_CPU);
		assert_accounted_for(&contents, LB_STREAM_FAULT);
		if (find_gap(&contents, LB_STREAM_CPU, "history damaged")) {
			damaged++;
			saved += contents.counts[LB_STREAM_CPU];
		}
	}
	assert_true(damaged > 50);
	assert_true(saved > damaged * 100);
}

/* Since the last sync, each page may have reached the disk as of any flush, or not at all. */
static void pages_out_of_order_spoil_nothing_that_was_synced(void **state)
{
	skip_if_emulated();

	static uint8_t images[4][LB_MIB];
	LB_AUTOCLOSE int fd = new_file();
	uint64_t seed = 1;
	RECORDER recorder;

	start(&recorder, fd, sizeof(images[0]), LB_HOUR);
	for (size_t i = 0; i < LB_COUNT(images); i++) {
		assert_ok(lb_meta_set(&recorder.meta, "changes", "%zu", i));
		record_and_flush(&recorder, CPU, 100, 1);
		assert_true(lb_read_all_at(fd, images[i], sizeof(images[i]), 0));
	}
	for (int round = 0; round < 100; round++) {
		size_t synced = 0;
		CONTENTS contents;

		for (size_t at = 0; at < sizeof(images[0]); at += 4096)
			assert_true(lb_write_all_at(
				fd, images[random_below(&seed, LB_COUNT(images))] + at, 4096, at));
		recover(fd, &contents);
		lb_vector_for_each(event, &contents.events)
			synced += event->stream == LB_STREAM_CPU &&
				  event->at[LB_COL_TIME] < START + 100 * STEP;
		assert_int_equal(synced, 100);
		assert_string_equal(lb_meta_get(lb_snapshot_meta(contents.snapshot), "host"),
				    "node-1");
		assert_accounted_for(&contents, LB_STREAM_CPU);
	}
}

static void assert_refused_or_accounted_for(int fd)
{
	struct lb_excerpt *excerpt;
	LB_OWNED(lb_error) error = lb_history_recover(fd, &excerpt);

	if (error) {
		assert_true(error->os_error == ENODATA || strstr(error->message, "offset") ||
			    strstr(error->message, "version"));
		return;
	}

	CONTENTS contents;

	save_and_read(excerpt, &contents);
	assert_accounted_for(&contents, LB_STREAM_CPU);
}

static void no_flip_or_cut_goes_unreported(void **state)
{
	static uint8_t image[LB_HISTORY_MIN_SIZE];
	LB_AUTOCLOSE int fd = new_file();
	RECORDER recorder;

	start(&recorder, fd, sizeof(image), LB_HOUR);
	record_and_flush(&recorder, CPU, 1, 3);
	assert_true(lb_read_all_at(fd, image, sizeof(image), 0));
	for (size_t at = 0; at < sizeof(image); at++) {
		if (!image[at])
			continue;
		flip_bits(fd, at, 1 << at % 8);
		assert_refused_or_accounted_for(fd);
		flip_bits(fd, at, 1 << at % 8);
	}
	for (size_t at = sizeof(image); at--;) {
		if (!image[at])
			continue;
		assert_int_equal(ftruncate(fd, at), 0);
		assert_refused_or_accounted_for(fd);
	}
}

static void a_long_description_is_shortened(void **state)
{
	LB_AUTOCLOSE int fd = new_file();
	RECORDER recorder;
	CONTENTS contents;

	start(&recorder, fd, LB_HISTORY_MIN_SIZE, LB_HOUR);
	assert_ok(lb_meta_set(&recorder.meta, "command", "%100000s", "x"));
	for (int i = 0; i < LB_MAX_FAILURE_NOTES; i++)
		lb_note(&recorder.meta.notes, "%900d", i);
	record_and_flush(&recorder, CPU, 10, 2);
	recover(fd, &contents);
	assert_int_equal(contents.events.count, 20);
	assert_string_equal(lb_meta_get(lb_snapshot_meta(contents.snapshot), "host"), "node-1");
	assert_true(has_note(&lb_snapshot_meta(contents.snapshot)->notes, "shortened"));
}

static void assert_holds_no_recording(int fd)
{
	struct lb_excerpt *excerpt;
	LB_OWNED(lb_error) error = lb_history_recover(fd, &excerpt);

	assert_true(error && error->os_error == ENODATA);
}

static void what_cannot_be_used_is_refused(void **state)
{
	LB_AUTOCLOSE int fd = new_file();
	struct lb_history *history;
	struct lb_excerpt *excerpt;
	RECORDER recorder;

	assert_holds_no_recording(fd);
	start(&recorder, fd, LB_MIB, LB_HOUR);
	assert_holds_no_recording(fd);
	flip_bits(fd, 8, 3);
	assert_fails(lb_history_recover(fd, &excerpt), "format version 2");
	flip_bits(fd, 0, 1);
	assert_fails(lb_history_recover(fd, &excerpt), "not a history");
	assert_fails(lb_history_new(IN_MEMORY, LB_KIB, LB_HOUR, &recorder.catalog, &history),
		     "from 256 KiB to 64 GiB");
	assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW), 0);
	assert_fails(lb_history_new(fd, 2 * LB_MIB, LB_HOUR, &recorder.catalog, &history),
		     "cannot set aside 2 MiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_stream_comes_back_and_nothing_is_consumed),
		cmocka_unit_test(an_excerpt_holds_its_range_past_the_span),
		cmocka_unit_test(an_excerpt_loses_nothing_to_laps_of_the_ring),
		cmocka_unit_test(what_cannot_be_set_aside_is_a_gap),
		cmocka_unit_test(a_storm_evicts_nothing_of_another_stream),
		cmocka_unit_test(floods_evict_nothing_of_a_quiet_tenant),
		cmocka_unit_test(names_survive_many_wraps),
		cmocka_unit_test(what_is_older_than_the_span_goes_without_a_gap),
		cmocka_unit_test(a_short_outage_of_the_disk_loses_nothing),
		cmocka_unit_test(a_long_outage_becomes_one_gap),
		cmocka_unit_test(pages_out_of_order_spoil_nothing_that_was_synced),
		cmocka_unit_test(an_event_too_large_for_its_share_is_a_gap),
		cmocka_unit_test(a_killed_writer_leaves_all_that_it_flushed),
		cmocka_unit_test(a_power_cut_leaves_whole_records_and_gaps),
		cmocka_unit_test(no_flip_or_cut_goes_unreported),
		cmocka_unit_test(a_long_description_is_shortened),
		cmocka_unit_test(what_cannot_be_used_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
