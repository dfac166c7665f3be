#include <fcntl.h>
#include <ftw.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/text.h"
#include "emulator.h"
#include "recorder/archiver.h"
#include "recording.h"

#define DAY (24 * LB_HOUR)
#define STRETCH (4 * LB_MINUTE)
#define SOME_WALL_TIME (1700000000 * LB_SECOND)
#define FILES LB_CLEANUP(lb_vector_release) lb_archive_files

/* An archive of names alone, in which thinning always gives the size that it is asked for. */
struct model {
	struct lb_retention retention;
	lb_archive_files files;
	uint64_t number, sealed, rewritten, rewritings, largest;
};

static void release_model(struct model *model)
{
	lb_vector_release(&model->files);
}

#define MODEL LB_CLEANUP(release_model) struct model

static void take_step(struct model *model, struct lb_archive_step step)
{
	struct lb_archive_file *files = &model->files.items[step.first];
	size_t kept = step.action == LB_ARCHIVE_REWRITE;

	for (size_t i = 1; kept && i < step.count; i++) {
		assert_true(lb_archive_follows(&files[i - 1], &files[i]));
		files->last = files[i].last;
		files->length += files[i].length;
		files->size += files[i].size;
		files->writes = LB_MAX(files->writes, files[i].writes);
	}
	if (kept) {
		assert_true(++files->writes <= 3);
		files->is_thinned |= step.size < files->size;
		files->size = LB_MIN(files->size, step.size);
		model->rewritten += files->length;
		model->rewritings++;
	}
	model->files.count -= step.count - kept;
	memmove(files + kept, files + step.count,
		(model->files.count - step.first - kept) * sizeof(*files));
}

static struct lb_archive_reach run_model(struct model *model, uint64_t time, uint64_t bytes_an_hour,
					 uint64_t stretch)
{
	for (uint64_t end = model->sealed + time; model->sealed < end; model->sealed += stretch) {
		struct lb_archive_file file = {++model->number, model->number, .writes = 1,
					       .length = stretch,
					       .size = bytes_an_hour / (LB_HOUR / stretch)};
		struct lb_archive_step step;

		assert_true(lb_vector_push(&model->files, file));
		model->largest = LB_MAX(model->largest,
					lb_retention_reach(&model->retention, &model->files).size);
		while ((step = lb_retention_next(&model->retention, &model->files)).action)
			take_step(model, step);
	}
	return lb_retention_reach(&model->retention, &model->files);
}

static void a_small_host_keeps_its_whole_day(void **state)
{
	MODEL model = {{DAY, LB_GIB, LB_HOUR}};
	struct lb_archive_reach reach = run_model(&model, LB_HOUR, 38 * LB_MIB, STRETCH);

	assert_int_equal(reach.will_be_whole, DAY);
	reach = run_model(&model, 3 * DAY, 38 * LB_MIB, STRETCH);
	assert_int_equal(reach.whole, DAY);
	assert_int_equal(model.rewritings, 0);
}

static void a_busy_host_keeps_a_day_and_thins_it_once(void **state)
{
	for (uint64_t rate = 42 * LB_MIB; rate < 700 * LB_MIB; rate *= 2) {
		MODEL model = {{DAY, LB_GIB, LB_HOUR}};
		struct lb_archive_reach early = run_model(&model, STRETCH, rate, STRETCH);

		assert_int_equal(early.will_cover, DAY);
		assert_int_equal(early.will_be_whole, LB_HOUR);
		run_model(&model, DAY, rate, STRETCH);
		for (size_t i = 0; i < 2 * DAY / STRETCH; i++) {
			struct lb_archive_reach reach = run_model(&model, STRETCH, rate, STRETCH);

			assert_in_range(reach.covered, DAY, DAY + LB_HOUR);
			assert_true(reach.whole >= LB_HOUR);
			/* It is thinned no further than it must be. */
			assert_true(reach.size > LB_GIB / 4 * 3);
		}
		assert_true(model.largest <= LB_GIB);
		assert_true(model.rewritten <= model.sealed);
		assert_true(rate > 200 * LB_MIB || model.rewritings <= 3 * 48);
	}
}

static void a_rise_in_load_costs_detail_and_not_time(void **state)
{
	MODEL model = {{DAY, LB_GIB, LB_HOUR}};

	run_model(&model, 2 * DAY, 60 * LB_MIB, STRETCH);
	for (int hour = 0; hour < 48; hour++) {
		uint64_t rate = hour % 24 < 8 ? 500 * LB_MIB : 60 * LB_MIB;
		struct lb_archive_reach reach = run_model(&model, LB_HOUR, rate, STRETCH);

		assert_true(reach.covered >= DAY && reach.whole >= LB_HOUR);
	}
	assert_true(model.largest <= LB_GIB);
}

static void an_hour_that_does_not_fit_is_shortened(void **state)
{
	MODEL model = {{DAY, LB_GIB, LB_HOUR}};
	struct lb_archive_reach reach = run_model(&model, 2 * DAY, 2 * LB_GIB, STRETCH);

	assert_true(reach.covered >= DAY);
	assert_in_range(reach.whole, 16 * LB_MINUTE, 28 * LB_MINUTE);
	assert_in_range(reach.will_be_whole, 16 * LB_MINUTE, 28 * LB_MINUTE);
	assert_true(model.largest <= LB_GIB);
}

static void short_stretches_are_joined(void **state)
{
	MODEL model = {{DAY, LB_GIB, LB_HOUR}};
	struct lb_archive_reach reach = run_model(&model, 2 * LB_HOUR, 10 * LB_MIB, 4 * LB_SECOND);

	assert_int_equal(reach.whole, 2 * LB_HOUR);
	assert_true(reach.files < 100);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

/* Tests sync each file, and only the order of their calls matters here. */
static int make_directory(void **state)
{
	*state = mkdtemp(strdup("/dev/shm/lookback-test-XXXXXX"));
	return !*state || chdir(*state) != 0;
}

static int remove_directory(void **state)
{
	LB_AUTOFREE char *path = *state;

	return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void list(struct lb_range wall, lb_archive_files *files)
{
	LB_AUTOCLOSE int fd = open("archive", O_RDONLY | O_DIRECTORY);

	files->count = 0;
	assert_ok(lb_archive_list(fd, wall, UINT64_MAX, files));
}

static int open_archived(const struct lb_archive_file *file, int flags)
{
	LB_AUTOFREE char *path = lb_aprintf("archive/%s", lb_archive_name(file).text);

	return open(path, flags, 0600);
}

/* It works as the recorder does, at a round for each of that one's seconds. */
struct host {
	struct lb_catalog catalog;
	struct lb_history *history;
	struct lb_meta meta;
	struct lb_loop loop;
	struct lb_archiver archiver;
	int history_fd;
	uint64_t serial, seed;
};

#define LIFE_SERIALS 1000000
#define ROUND_SERIALS 10
#define SAMPLE_WEIGHT 1000

static void start(struct host *host, struct lb_retention retention, uint64_t life)
{
	struct lb_recorder_settings settings = {.history = LB_MINUTE, .keep = retention};
	uint64_t boot = 1000 * LB_SECOND;

	*host = (struct host){.meta.covered = {boot, boot},
			      .archiver = {"archive", &host->meta.notes},
			      .history_fd = open("history", O_RDONLY),
			      .serial = life * LIFE_SERIALS,
			      .seed = life};
	lb_catalog_init(&host->catalog);
	assert_true(lb_vector_push(&host->meta.clock,
				   (struct lb_clock_point){boot, SOME_WALL_TIME + life * DAY}));
	lb_archiver_configure(&host->archiver, &settings);
	if (host->history_fd >= 0)
		assert_ok(lb_archiver_take_over(&host->archiver, host->history_fd));
	lb_close(&host->history_fd);
	unlink("history");
	host->history_fd = open("history", O_RDWR | O_CREAT | O_EXCL, 0600);
	assert_ok(lb_history_new(host->history_fd, LB_MIB, settings.history, &host->catalog,
				 &host->history));
	assert_ok(lb_loop_open(&host->loop));
	assert_ok(lb_archiver_start(&host->archiver, host->history, &host->loop));
}

static void stop(struct host *host)
{
	lb_archiver_release(&host->archiver);
	lb_loop_close(&host->loop);
	lb_history_free(host->history);
	lb_close(&host->history_fd);
	lb_meta_release(&host->meta);
	lb_catalog_release(&host->catalog);
}

#define HOST LB_CLEANUP(stop) struct host

static void put(struct host *host, struct lb_event event, uint64_t tenant)
{
	lb_id root = lb_add_string(&host->catalog, (char[]){'/', 'a' + tenant, '\0'});
	lb_id container =
		lb_add_container(&host->catalog, (struct lb_container){tenant, .cgroup = root});

	/* Events come out of order, and some from before the last cut. */
	event.at[LB_COL_TIME] =
		host->meta.covered.until + LB_SECOND - random_below(&host->seed, 3 * LB_SECOND);
	event.at[LB_COL_TASK] =
		lb_add_task(&host->catalog, (struct lb_task){.pid = 1, .container = container});
	assert_ok(lb_sink_put(lb_history_sink(host->history), &event));
}

/* The first tenant's events have serial numbers. The second has samples. */
static void record_round(struct host *host, enum lb_stream numbered, size_t samples)
{
	for (int i = 0; i < ROUND_SERIALS; i++) {
		struct lb_event event = {numbered};

		event.at[numbered == LB_STREAM_CPU ? LB_COL_CPU : LB_COL_LIFETIME] = host->serial++;
		put(host, event, 1);
	}
	while (samples--)
		put(host, (struct lb_event){LB_STREAM_CPU, .at[LB_COL_WEIGHT] = SAMPLE_WEIGHT}, 2);
	host->meta.covered.until += LB_SECOND;
	assert_ok(lb_history_flush(host->history, &host->meta));
}

static void begin_sealing(struct host *host)
{
	assert_non_null(lb_archiver_cut(&host->archiver));
	lb_archiver_submit(&host->archiver, false);
}

static void settle(struct host *host)
{
	while (host->archiver.stretch.excerpt || lb_archiver_is_thinning(&host->archiver))
		assert_ok(lb_loop_wait(&host->loop, LB_FOREVER));
}

static void seal(struct host *host)
{
	begin_sealing(host);
	settle(host);
}

/* What a reader finds in the archive and in the history that a recorder left. */
struct tally {
	struct lb_sink sink;
	LB_VECTOR(uint64_t) serials;
	uint64_t weight, gaps, damaged, thinned;
	uint64_t gaps_in_samples;
	const struct lb_catalog *catalog;
};

static void release_tally(struct tally *tally)
{
	lb_vector_release(&tally->serials);
}

#define TALLY LB_CLEANUP(release_tally) struct tally

static struct lb_error *count_event(struct lb_sink *sink, const struct lb_event *event)
{
	struct tally *tally = LB_CONTAINER_OF(sink, struct tally, sink);
	enum lb_stream lost =
		lb_stream_named(lb_get_string(tally->catalog, event->at[LB_COL_LOST_STREAM]));

	tally->gaps += event->stream == LB_STREAM_GAP;
	tally->gaps_in_samples += lost == LB_STREAM_CPU;
	tally->weight += event->at[LB_COL_WEIGHT];
	if (event->stream != LB_STREAM_GAP && !event->at[LB_COL_WEIGHT])
		assert_true(lb_vector_push(&tally->serials,
					   event->at[LB_COL_LIFETIME] + event->at[LB_COL_CPU]));
	return NULL;
}

static void count_file(struct tally *tally, int fd, uint32_t streams)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_snapshot) snapshot = NULL;

	lb_catalog_init(&catalog);
	tally->catalog = &catalog;

	LB_OWNED(lb_error)
	error = lb_snapshot_open_part(fd, 0, lseek(fd, 0, SEEK_END), &catalog, NULL, &snapshot);

	if (!error)
		assert_ok(lb_snapshot_scan(snapshot, streams, LB_ALL_TIME, &tally->sink));
	tally->damaged += error || lb_snapshot_damaged(snapshot);
	tally->catalog = NULL;
}

static int compare_numbers(const void *left, const void *right)
{
	return LB_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void read_all(struct tally *tally, uint32_t streams)
{
	LB_AUTOCLOSE int history_fd = open("history", O_RDONLY);
	LB_AUTOCLOSE int unsealed_fd = new_file();
	LB_OWNED(lb_excerpt) unsealed = NULL;
	FILES files = {0};

	*tally = (struct tally){{count_event}};
	list(LB_ALL_TIME, &files);
	lb_vector_for_each(file, &files) {
		LB_AUTOCLOSE int fd = open_archived(file, O_RDONLY);

		assert_true(file->writes <= 3);
		tally->thinned += file->is_thinned;
		count_file(tally, fd, streams);
	}

	LB_OWNED(lb_error)
	error = history_fd < 0 ? lb_error_os(ENODATA, "no history")
			       : lb_history_recover_unsealed(history_fd, &files, &unsealed);

	if (error) {
		assert_int_equal(error->os_error, ENODATA);
	} else {
		assert_ok(lb_excerpt_save(unsealed, unsealed_fd, NULL));
		count_file(tally, unsealed_fd, streams);
	}
	lb_vector_sort(&tally->serials, compare_numbers);
}

static void assert_all_once(struct host *host, uint64_t samples)
{
	TALLY tally;

	lb_history_wait(host->history);
	read_all(&tally, LB_ALL_STREAMS);
	assert_int_equal(tally.gaps + tally.damaged, 0);
	assert_int_equal(tally.serials.count, host->serial);
	for (size_t i = 0; i < tally.serials.count; i++)
		assert_int_equal(tally.serials.items[i], i);
	assert_int_equal(tally.weight, samples * SAMPLE_WEIGHT);
}

static const struct lb_retention ample = {DAY, LB_GIB, LB_HOUR};

static void what_eviction_stores_again_is_sealed_once(void **state)
{
	uint64_t samples = 0;
	HOST host;

	start(&host, ample, 0);
	for (struct lb_history_use use = {0}; use.written <= 4 * use.share;
	     use = lb_history_use_of(host.history, LB_STREAM_CPU), samples += 4000) {
		record_round(&host, LB_STREAM_CPU, 4000);
		if (lb_history_needs_sealing(host.history))
			seal(&host);
	}
	assert_true(lb_history_whole_since(host.history, LB_STREAM_CPU));
	assert_all_once(&host, samples);
}

static void a_failure_is_made_good_or_becomes_a_gap(void **state)
{
	HOST host;
	TALLY tally;

	start(&host, ample, 0);
	record_round(&host, LB_STREAM_CPU, 0);
	seal(&host);
	assert_int_equal(rename("archive", "away") + symlink("nowhere", "archive"), 0);
	/* Longer than the history's span. */
	for (int round = 0; round < 200; round++) {
		record_round(&host, LB_STREAM_CPU, 0);
		if (round % 50 == 0)
			seal(&host);
	}
	assert_int_equal(host.archiver.failures, 4);
	assert_true(has_note(&host.meta.notes, "cannot add to the archive"));
	assert_int_equal(unlink("archive") + rename("away", "archive"), 0);
	seal(&host);
	assert_all_once(&host, 0);

	for (int round = 0; round < 30; round++)
		record_round(&host, LB_STREAM_CPU, 4000);
	seal(&host);
	read_all(&tally, LB_GAP_BIT);
	assert_int_equal(tally.gaps, 1);
}

static void no_step_of_the_clock_removes_anything(void **state)
{
	const uint64_t walls[] = {SOME_WALL_TIME + 3650 * DAY, LB_HOUR, SOME_WALL_TIME + DAY};
	FILES files = {0};
	HOST host;

	start(&host, ample, 0);
	for (size_t i = 0; i < LB_COUNT(walls); i++) {
		record_round(&host, LB_STREAM_CPU, 0);
		assert_true(
			lb_vector_push(&host.meta.clock,
				       (struct lb_clock_point){host.meta.covered.until, walls[i]}));
		for (int after = 0; after < 2; after++) {
			record_round(&host, LB_STREAM_CPU, 0);
			seal(&host);
		}
	}
	assert_all_once(&host, 0);
	list((struct lb_range){walls[0], walls[0]}, &files);
	assert_int_equal(files.count, 3);
	assert_int_equal(files.items[0].first, 1);
	list((struct lb_range){walls[1], walls[1]}, &files);
	assert_int_equal(files.count, 3);
	assert_int_equal(files.items[0].first, 3);
}

static size_t count_replaced(void)
{
	LB_AUTOCLOSE int fd = open("archive", O_RDONLY | O_DIRECTORY);
	FILES files = {0};
	size_t count = 0;

	assert_ok(lb_archive_list_all(fd, &files));
	lb_vector_for_each(file, &files)
		count += file->is_replaced;
	return count;
}

static void a_reader_keeps_the_files_that_it_listed(void **state)
{
	HOST host;

	start(&host, ample, 0);

	LB_AUTOCLOSE int reader = open("archive", O_RDONLY | O_DIRECTORY);

	lb_archive_hold(reader);
	for (int round = 0; round < 33; round++) {
		record_round(&host, LB_STREAM_CPU, 5);
		seal(&host);
	}
	assert_int_equal(count_replaced(), 32);
	assert_all_once(&host, 33 * 5);
	lb_close(&reader);
	seal(&host);
	assert_int_equal(count_replaced(), 0);
	assert_all_once(&host, 33 * 5);
}

static void cut_short(const struct lb_archive_file *file)
{
	LB_AUTOCLOSE int fd = open_archived(file, O_WRONLY);

	assert_int_equal(ftruncate(fd, 5), 0);
}

static void damage_costs_one_file_and_strangers_stay(void **state)
{
	static const char *const strangers[] = {"archive/notes.txt", "archive/mine.lbk",
						"archive/.lookback-mine"};
	FILES files = {0};
	HOST host;
	TALLY tally;

	assert_int_equal(mkdir("archive", 0700), 0);
	for (size_t i = 0; i < LB_COUNT(strangers); i++)
		assert_int_equal(close(creat(strangers[i], 0600)), 0);
	assert_int_equal(close(creat("archive/.lookback-12-3f", 0600)), 0);
	start(&host, ample, 0);
	for (int round = 0; round < 32; round++) {
		record_round(&host, LB_STREAM_CPU, 0);
		seal(&host);
		list(LB_ALL_TIME, &files);
		if (round == 5)
			cut_short(&files.items[3]);
	}
	read_all(&tally, LB_ALL_STREAMS);
	assert_int_equal(files.count, 1);
	assert_int_equal(tally.serials.count, host.serial - ROUND_SERIALS);
	assert_true(tally.gaps > 0);
	assert_true(host.meta.notes.list.count > 0);
	for (size_t i = 0; i < LB_COUNT(strangers); i++)
		assert_int_equal(access(strangers[i], F_OK), 0);
	assert_int_equal(access("archive/.lookback-12-3f", F_OK), -1);
}

static void fill_the_disk(void)
{
	LB_AUTOCLOSE int fd = creat("filler", 0600);

	while (write(fd, (char[512]){0}, 512) > 0)
		continue;
	assert_int_equal(errno, ENOSPC);
}

static void record_on_a_full_disk(void)
{
	HOST host;
	TALLY tally;

	start(&host, (struct lb_retention){DAY, 0, LB_HOUR}, 0);
	assert_int_equal(host.archiver.limit, 4 * LB_MIB / 20);
	for (int round = 0; round < 25; round++) {
		if (round == 10)
			fill_the_disk();
		record_round(&host, LB_STREAM_CPU, 0);
		seal(&host);
	}
	read_all(&tally, LB_ALL_STREAMS);
	assert_int_equal(host.archiver.failures + tally.gaps + tally.damaged, 0);
	assert_int_equal(tally.serials.count, 10 * ROUND_SERIALS);
	assert_int_equal(tally.serials.items[0], host.serial - tally.serials.count);
	assert_true(has_note(&host.meta.notes, "the disk is full"));
}

static void a_full_disk_costs_the_oldest_time(void **state)
{
	const int not_allowed = 77;
	pid_t child = fork();
	int status;

	if (child == 0) {
		if (unshare(CLONE_NEWNS) < 0 ||
		    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
		    mount("tmpfs", *state, "tmpfs", 0, "size=4m") < 0 || chdir(*state) < 0)
			_exit(not_allowed);
		setenv("CMOCKA_TEST_ABORT", "1", true);
		record_on_a_full_disk();
		_exit(0);
	}
	waitpid(child, &status, 0);
	if (WIFEXITED(status) && WEXITSTATUS(status) == not_allowed) {
		print_message("cannot mount a file system\n");
		skip();
	}
	assert_int_equal(status, 0);
}

struct progress {
	_Atomic uint64_t steps;
	_Atomic uint64_t safe_serials; /* those before it must survive a kill */
};

/* If the kill is late, more rounds could overwrite what a slow disk has yet to seal. */
#define MOST_STEPS 10

static void record_until_killed(uint64_t life, struct progress *progress)
{
	struct host host;

	progress->steps++;
	start(&host, (struct lb_retention){100 * LB_SECOND, LB_MIB, 4 * LB_SECOND}, life);
	for (; progress->steps < MOST_STEPS; progress->steps++) {
		record_round(&host, LB_STREAM_LIFECYCLE, 4000);
		if (!host.archiver.stretch.excerpt && random_below(&host.seed, 3))
			begin_sealing(&host);
		assert_ok(lb_loop_wait(&host.loop, lb_now() + LB_MILLISECOND));
		if (random_below(&host.seed, 2))
			continue;
		lb_history_wait(host.history);
		progress->safe_serials = host.serial;
	}
	for (;;)
		pause();
}

#define KILLS 200

/* Only the oldest time may be gone, and of each life only an end that was never safe. */
static void assert_unbroken(const struct tally *tally, const uint64_t *safe, uint64_t last_life)
{
	const uint64_t *serials = tally->serials.items;
	uint64_t reached[KILLS] = {0};

	/* On a busy machine the samples, which only fill the space, can outrun the sealing. */
	assert_int_equal(tally->gaps - tally->gaps_in_samples + tally->damaged, 0);
	for (size_t i = 0; i < tally->serials.count; i++) {
		if (i && serials[i] != serials[i - 1] + 1) {
			assert_true(serials[i] > serials[i - 1]);
			assert_int_equal(serials[i] % LIFE_SERIALS, 0);
		}
		reached[serials[i] / LIFE_SERIALS] = serials[i] + 1;
	}
	for (uint64_t life = serials ? serials[0] / LIFE_SERIALS : 0; life <= last_life; life++)
		assert_true(reached[life] >= safe[life]);
}

static void a_kill_at_any_moment_loses_nothing_and_repeats_nothing(void **state)
{
	skip_if_emulated();

	struct progress *progress = mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint64_t safe[KILLS], seed = 1, thinned = 0, most = 0;

	assert_int_equal(mkdir("archive", 0700), 0);
	for (uint64_t life = 0; life < KILLS; life++) {
		int status;
		TALLY tally;

		progress->steps = progress->safe_serials = 0;

		pid_t child = fork();

		if (child == 0) {
			setenv("CMOCKA_TEST_ABORT", "1", true);
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			record_until_killed(life, progress);
		}
		for (uint64_t steps = 1 + random_below(&seed, 7); progress->steps < steps;
		     usleep(100))
			assert_int_equal(waitpid(child, &status, WNOHANG), 0);
		usleep(random_below(&seed, 1500));
		kill(child, SIGKILL);
		waitpid(child, &status, 0);
		assert_int_equal(WTERMSIG(status), SIGKILL);
		safe[life] = progress->safe_serials;
		read_all(&tally, LB_STREAM_BIT(LB_STREAM_LIFECYCLE) | LB_GAP_BIT);
		assert_unbroken(&tally, safe, life);
		thinned += tally.thinned;
		most = LB_MAX(most, tally.serials.count);
	}
	assert_true(thinned > 0);
	assert_true(most >= 80 * ROUND_SERIALS);
	munmap(progress, sizeof(*progress));
}

#define IN_A_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, make_directory, remove_directory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_host_keeps_its_whole_day),
		cmocka_unit_test(a_busy_host_keeps_a_day_and_thins_it_once),
		cmocka_unit_test(a_rise_in_load_costs_detail_and_not_time),
		cmocka_unit_test(an_hour_that_does_not_fit_is_shortened),
		cmocka_unit_test(short_stretches_are_joined),
		IN_A_DIRECTORY(what_eviction_stores_again_is_sealed_once),
		IN_A_DIRECTORY(a_failure_is_made_good_or_becomes_a_gap),
		IN_A_DIRECTORY(no_step_of_the_clock_removes_anything),
		IN_A_DIRECTORY(a_reader_keeps_the_files_that_it_listed),
		IN_A_DIRECTORY(damage_costs_one_file_and_strangers_stay),
		IN_A_DIRECTORY(a_full_disk_costs_the_oldest_time),
		IN_A_DIRECTORY(a_kill_at_any_moment_loses_nothing_and_repeats_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
