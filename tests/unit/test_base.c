#include "base/rate_limit.h"
#include "check.h"

#include <stdio.h>
#include <sys/wait.h>

#include "base/background_job.h"
#include "base/clock.h"
#include "base/collections/intern.h"
#include "base/collections/map.h"
#include "base/cursor.h"
#include "base/notes.h"
#include "base/text.h"
#include "base/units.h"

static void durations_parse_as_people_write_them(void **state)
{
	static const struct {
		const char *text;
		uint64_t value;
	} cases[] = {
		{"90", 90 * LB_SECOND},		 {"0.1s", 100 * LB_MILLISECOND},
		{" 5 MIN\r", 5 * LB_MINUTE},	 {"1h30m", 90 * LB_MINUTE},
		{"250µs", 250 * LB_MICROSECOND}, {".5 seconds", 500 * LB_MILLISECOND},
	};
	static const char *const bad[] = {"",	   "s",		"-1s",	     "5 5",
					  "1.2.3", "5 parsecs", "999999999h"};
	uint64_t value;

	for (size_t i = 0; i < LB_COUNT(cases); i++) {
		assert_ok(lb_parse_duration(cases[i].text, &value));
		assert_int_equal(value, cases[i].value);
	}
	for (size_t i = 0; i < LB_COUNT(bad); i++)
		assert_fails(lb_parse_duration(bad[i], &value), "not a duration");
}

static void sizes_parse_and_print(void **state)
{
	static const char *const spellings[] = {"64m", "64MiB", "64 MB", "65536k", "0.0625G"};
	uint64_t value;

	for (size_t i = 0; i < LB_COUNT(spellings); i++) {
		assert_ok(lb_parse_size(spellings[i], &value));
		assert_int_equal(value, 64 * LB_MIB);
	}
	assert_fails(lb_parse_size("64 miles", &value), "not a size");
	assert_string_equal(lb_format_size(1536).text, "1.5 KiB");
	assert_string_equal(lb_format_duration(380 * LB_MILLISECOND).text, "380 ms");
	assert_string_equal(lb_format_count(1234567).text, "1,234,567");
}

static bool has_odd_key(struct lb_map_entry *entry, void *context)
{
	return entry->key & 1;
}

static void map_agrees_with_an_array(void **state)
{
	LB_CLEANUP(lb_map_release) struct lb_map map = {0};
	uint64_t expected[500] = {0}, seed = 1;

	for (uint64_t step = 1; step < 100000; step++) {
		uint64_t key = random_below(&seed, LB_COUNT(expected));

		assert_int_equal(lb_map_get(&map, key), expected[key]);
		expected[key] = random_below(&seed, 2) * step;
		if (expected[key])
			assert_true(lb_map_put(&map, key, step));
		else
			lb_map_remove(&map, key);
	}
	lb_map_remove_if(&map, has_odd_key, NULL);
	for (uint64_t key = 0; key < LB_COUNT(expected); key++)
		assert_int_equal(lb_map_get(&map, key), key & 1 ? 0 : expected[key]);
}

static void equal_values_get_equal_ids(void **state)
{
	LB_CLEANUP(lb_strings_release) struct lb_strings strings = {0};
	LB_CLEANUP(lb_rows_release) struct lb_rows rows = {.row_size = sizeof(uint64_t)};

	for (int pass = 0; pass < 2; pass++) {
		for (uint64_t id = 1; id < 10000; id++) {
			struct lb_short_text name = lb_format_count(id);

			assert_int_equal(lb_strings_add(&strings, name.text, sizeof(name)), id);
			assert_string_equal(lb_strings_get(&strings, id), name.text);
			assert_int_equal(lb_rows_add(&rows, &id), id);
		}
	}
	assert_int_equal(lb_strings_add(&strings, "123", 2), 12);
	assert_int_equal(lb_strings_find(&strings, "absent"), 0);
}

static void a_cursor_stays_failed(void **state)
{
	struct lb_cursor cursor = lb_cursor_over("\x81\x01\x02\x03", 4);

	assert_int_equal(lb_cursor_varint(&cursor), 129);
	assert_int_equal(lb_cursor_u32(&cursor), 0);
	assert_true(cursor.failed);
	assert_int_equal(lb_cursor_u8(&cursor), 0);
}

static void hostile_text_stays_text(void **state)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer out = {0};

	lb_put_printable(&out, "é\x1b[2J\xff\xc2\x9b\n");
	assert_string_equal(lb_buffer_text(&out), "é\\x1b[2J\\xff\\xc2\\x9b\\x0a");
	lb_buffer_clear(&out);
	lb_put_shell_word(&out, "a.lbk");
	lb_put_shell_word(&out, "$(x) y");
	lb_put_shell_word(&out, "it's\n");
	assert_string_equal(lb_buffer_text(&out), "a.lbk'$(x) y'$'it\\'s\\x0a'");
}

static void add_note(struct lb_notes *notes, const char *owner, int number, uint64_t time)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", number);
	lb_notes_add(notes, &(struct lb_note){LB_NOTE_NAMES, text, (char *)owner, time, time, 1});
}

static const struct lb_note *find_note(const struct lb_notes *notes, const char *owner,
				       const char *text)
{
	lb_vector_for_each(note, &notes->list)
		if (strcmp(note->owner ?: "", owner) == 0 && strcmp(note->text, text) == 0)
			return note;
	return NULL;
}

static void floods_of_notes_silence_nobody_else(void **state)
{
	LB_CLEANUP(lb_notes_release) struct lb_notes notes = {0};
	uint64_t counted = 0;

	for (int owner = 0; owner < 40; owner++)
		for (int i = 0; i < 115; i++)
			add_note(&notes, (char[]){'A' + owner, 0}, i, LB_SECOND);
	add_note(&notes, "quiet", 7, 2 * LB_SECOND);
	add_note(&notes, "quiet", 7, 3 * LB_SECOND);

	const struct lb_note *quiet = find_note(&notes, "quiet", "7");

	assert_true(quiet && quiet->count == 2 && quiet->first == 2 * LB_SECOND &&
		    quiet->last == 3 * LB_SECOND);
	assert_in_range(notes.list.count, LB_MAX_NOTES, LB_MAX_NOTES + LB_NOTE_TYPE_COUNT);
	lb_vector_for_each(note, &notes.list)
		counted += note->count;
	assert_int_equal(counted, 40 * 115 + 2);
}

static void containers_do_not_displace_the_recorders_own_notes(void **state)
{
	LB_CLEANUP(lb_notes_release) struct lb_notes notes = {.timed = true};
	char owner[16];

	lb_note_as(&notes, LB_NOTE_SOURCE, "waits are off");
	lb_note_as(&notes, LB_NOTE_SOURCE, "faults are off");
	for (int i = 0; i < 2 * LB_MAX_NOTES; i++) {
		snprintf(owner, sizeof(owner), "job-%d", i);
		add_note(&notes, owner, 0, lb_now());
	}
	lb_note(&notes, "the disk is full");
	assert_true(find_note(&notes, "", "waits are off") &&
		    find_note(&notes, "", "faults are off") &&
		    find_note(&notes, "", "the disk is full"));
}

static void notes_give_way_and_expire_but_states_hold(void **state)
{
	LB_CLEANUP(lb_notes_release) struct lb_notes notes = {.timed = true};

	lb_note_as(&notes, LB_NOTE_SOURCE, "waits are off");
	for (int i = 0; i <= LB_MAX_LIKE_NOTES; i++)
		add_note(&notes, "web", i, LB_SECOND);
	add_note(&notes, "web", 1000, 2 * LB_MINUTE);
	assert_true(find_note(&notes, "web", "1000") && !find_note(&notes, "web", "0"));
	assert_int_equal(find_note(&notes, "web", "further warnings are left out")->count, 2);
	lb_notes_expire(&notes, LB_FOREVER - 1);
	assert_true(notes.list.count == 1 && find_note(&notes, "", "waits are off"));
	lb_notes_end(&notes, LB_NOTE_SOURCE);
	lb_notes_expire(&notes, lb_now() + 1);
	assert_int_equal(notes.list.count, 0);
}

static void a_rate_limit_gives_its_burst_and_then_its_rate(void **state)
{
	struct lb_rate_limit limit = {0};
	int passed = 0;

	for (int i = 0; i < 100; i++)
		passed += lb_rate_spend(&limit, 1000, 10, 50);
	assert_int_equal(passed, 5);
	/* The refusals have cost nothing. */
	for (uint64_t now = 1000; now <= 1200; now++)
		passed += lb_rate_spend(&limit, now, 10, 50);
	assert_int_equal(passed, 5 + 20);
	/* Idling saves up no more than the burst. */
	assert_false(lb_rate_spend(&limit, 9000, 51, 50));
	assert_true(lb_rate_spend(&limit, 9000, 50, 50));
}

static void work_that_overdraws_a_rate_limit_delays_the_next(void **state)
{
	struct lb_rate_limit limit = {0};

	assert_true(lb_rate_allows(&limit, 0, 50));
	lb_rate_charge(&limit, 1000, 30);
	lb_rate_charge(&limit, 1010, 300);
	assert_int_equal(lb_rate_debt(&limit, 1010), 320);
	assert_int_equal(lb_rate_allowed_at(&limit, 50), 1280);
	assert_false(lb_rate_allows(&limit, 1279, 50));
	assert_true(lb_rate_allows(&limit, 1280, 50));
}

static void note_thread(void *tid)
{
	*(pid_t *)tid = gettid();
}

/* 0 if it was not done. */
static pid_t thread_of_a_job(void)
{
	static pid_t tid;
	struct lb_background_job *job;

	tid = 0;
	assert_ok(lb_background_job_new(note_thread, NULL, &tid, &job));
	assert_ok(lb_background_job_start(job));
	lb_background_job_finish(job, lb_now() + 10 * LB_SECOND);
	usleep(1000);
	return tid;
}

static void jobs_share_a_thread_but_not_across_a_fork(void **state)
{
	pid_t before = 0, tid;
	int status;

	for (int tries = 0; (tid = thread_of_a_job()) != before; before = tid)
		assert_true(++tries < 1000);
	assert_true(tid);
#ifdef __SANITIZE_THREAD__
	return; /* it allows no threads after a fork */
#endif
	if (getenv("MESON_EXE_WRAPPER")) {
		print_message("qemu-user allows no threads after a fork\n");
		skip();
	}
	if (!fork())
		_exit(!thread_of_a_job());
	assert_true(wait(&status) > 0 && status == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_parse_as_people_write_them),
		cmocka_unit_test(sizes_parse_and_print),
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(equal_values_get_equal_ids),
		cmocka_unit_test(a_cursor_stays_failed),
		cmocka_unit_test(hostile_text_stays_text),
		cmocka_unit_test(floods_of_notes_silence_nobody_else),
		cmocka_unit_test(containers_do_not_displace_the_recorders_own_notes),
		cmocka_unit_test(notes_give_way_and_expire_but_states_hold),
		cmocka_unit_test(a_rate_limit_gives_its_burst_and_then_its_rate),
		cmocka_unit_test(work_that_overdraws_a_rate_limit_delays_the_next),
		cmocka_unit_test(jobs_share_a_thread_but_not_across_a_fork),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
