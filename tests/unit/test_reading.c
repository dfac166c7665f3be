#include "recording.h"

#include "extract/tenant.h"
#include "output/table.h"
#include "read/timeline.h"

#define BOOT (1000 * LB_SECOND)

/* A recording of two hours that starts at BOOT, which is `date` on the wall clock. */
static void cover_two_hours(struct lb_meta *meta, const char *zone, const char *date)
{
	struct lb_meta wall_clock = {.clock = {&(struct lb_clock_point){0}, 1}};
	struct lb_moment start;
	uint64_t wall;

	setenv("TZ", zone, 1);
	tzset();
	assert_ok(lb_parse_moment(date, &start));
	assert_ok(lb_moment_resolve(&start, &wall_clock, &wall));
	*meta = (struct lb_meta){.covered = {BOOT, BOOT + 2 * LB_HOUR}};
	assert_true(lb_vector_push(&meta->clock, (struct lb_clock_point){BOOT, wall}));
}

static int64_t milliseconds_into(const struct lb_meta *meta, const char *text)
{
	struct lb_moment moment;
	uint64_t time = 0;

	assert_ok(lb_parse_moment(text, &moment));
	assert_ok(lb_moment_resolve(&moment, meta, &time));
	return (int64_t)(time - BOOT) / 1000000;
}

static void times_have_many_spellings(void **state)
{
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};
	static const char *const spellings[] = {
		"00:00:05.2",
		"0:00:05,200",
		" 12:00:05.2 AM\r\n",
		"23:00:05.2Z",
		"18:00:05.2-05",
		"2026-03-02T00:00:05.2",
		"2026-03-02 00:00:05.200000000123",
		"2026-03-01t23:00:05.2z",
		"2026/03/01 23:00:05.2 UTC",
		"2026-03-02T04:30:05.2+05:30",
		"2026-03-02 04:30:05.2 +0530",
		"@1772406005.2",
		"+1m5.2s",
		"-1h58m54.8s",
		"1065200000000",
	};

	cover_two_hours(&meta, "CET-1", "2026-03-01T23:59:00");
	for (size_t i = 0; i < LB_COUNT(spellings); i++)
		assert_int_equal(milliseconds_into(&meta, spellings[i]), 65200);
	assert_int_equal(milliseconds_into(&meta, "23:58"), -60000);
	assert_int_equal(milliseconds_into(&meta, "2026-03-02"), 60000);
	assert_string_equal(lb_format_date(&meta, BOOT + 65200 * LB_MILLISECOND, 2).text,
			    "2026-03-02T00:00:05.20+01:00");
}

static void times_are_taken_as_programs_print_them(void **state)
{
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};
	static const char *const spellings[] = {
		"Sat Mar 21 03:12:05 CST 2026", /* date */
		"Sat Mar 21 03:12:05 AM CST 2026",
		"Sat 21 Mar 2026 03:12:05 AM CST",
		"Fri 20 Mar 19:12:05 UTC 2026",
		"Fri Mar 20 12:12:05 PDT 2026",
		"2026-03-21T03:12:05,000000000+08:00",
		"1774033925",
		"1774033925.000000000",
		"1774033925000",
		"@1774033925000",
		"2026-03-20 23:12:05 +0400 +04",
		"1774033925000000",
		"1774033925000000000",
		"Mar 21 03:12:05", /* journalctl and syslog */
		"Mar 21 03:12:05.000000",
		"Sat 2026-03-21 03:12:05 CST",
		"2026-03-21T03:12:05+0800",
		"Fri, 20 Mar 2026 19:12:05 +0000", /* kubectl */
		"\"2026-03-20T19:12:05Z\"",
		"2026-03-21 00:42:05 +0530 IST m=+0.012",
		"E0321 03:12:05.000000",
		"[20/Mar/2026:14:12:05 -0500]", /* nginx */
		"2026/03/21 03:12:05",
		"Fri Mar 20 2026 20:12:05 GMT+0100 (Central European Standard Time)", /* browsers */
		"Fri, 20 Mar 2026 19:12:05 GMT",
		"3/21/2026, 3:12:05\u202fAM",
		"21/03/2026, 03:12:05",
		"21.3.2026, 03:12:05",
		"March 21, 2026 at 3:12:05 a.m.",
		"20260320T191205Z",
		"20260321-031205.000",
	};

	cover_two_hours(&meta, "CST-8", "2026-03-21T03:00:00");
	meta.covered.until = BOOT + 750 * LB_SECOND; /* before its clock reads like a date */
	for (size_t i = 0; i < LB_COUNT(spellings); i++)
		assert_int_equal(milliseconds_into(&meta, spellings[i]), 725000);
	assert_int_equal(milliseconds_into(&meta, "3:12am"), 720000);
	assert_int_equal(milliseconds_into(&meta, "Mar 21 4 AM"), 3600000);
	assert_int_equal(milliseconds_into(&meta, "1774033140000"), -60000);
	assert_int_equal(milliseconds_into(&meta, "1774638000"), 7 * 24 * 3600000);
	lb_meta_release(&meta);
	cover_two_hours(&meta, "PST-8", "2026-03-21T03:00:00");
	assert_int_equal(milliseconds_into(&meta, "03:01 PST"), 60000);
	lb_meta_release(&meta);
	cover_two_hours(&meta, "UTC0", "2026-12-31T23:00:00");
	assert_int_equal(milliseconds_into(&meta, "Dec 31 23:01:00"), 60000);
	assert_int_equal(milliseconds_into(&meta, "Jan  1 00:01:00"), 3660000);
}

static void ago_counts_from_the_present(void **state)
{
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};

	cover_two_hours(&meta, "UTC0", "3 days ago");
	assert_int_equal(milliseconds_into(&meta, "now") / 3600000, 72);
	assert_int_equal(milliseconds_into(&meta, "now-6h") / 3600000, 66);
	assert_int_equal(milliseconds_into(&meta, "120 minutes ago") / 3600000, 70);
	assert_int_equal(milliseconds_into(&meta, "today") -
				 milliseconds_into(&meta, "yesterday 11pm"),
			 3600000);
}

static void an_ambiguous_time_is_refused(void **state)
{
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};
	/* The last is also an event's time, half an hour after the boot. */
	static const char *const texts[] = {"3/4/2026 03:12",	"03:12 IST", "02:30",
					    "2026-10-25 02:30", "20270101",  "20270101031205",
					    "1792888200000"};
	struct lb_moment moment;
	uint64_t time;

	cover_two_hours(&meta, "CET-1CEST,M3.5.0,M10.5.0/3", "2026-10-25T02:00:00+02:00");
	for (size_t i = 0; i < LB_COUNT(texts); i++)
		assert_fails(lb_parse_moment(texts[i], &moment)
				     ?: lb_moment_resolve(&moment, &meta, &time),
			     "is ambiguous");
	assert_int_equal(milliseconds_into(&meta, "02:30 CET"), 90 * 60000);
	assert_int_equal(milliseconds_into(&meta, "1760000000000"), 760000);
}

static void nonsense_is_not_a_time(void **state)
{
	static const char *const texts[] = {"",
					    "5",
					    "5s",
					    "24:00",
					    "3:60",
					    "13:00pm",
					    "03:12x",
					    "2026-02-30T01:00",
					    "2026-03-01T",
					    "03:12+",
					    "-",
					    "Mar",
					    "Mar 32",
					    "Thu 03:12",
					    "21 03:12",
					    "2026",
					    "03:12 04:12",
					    "03:125",
					    "Mon Mar 21 03:12:05 2026",
					    "now+1h",
					    "ago",
					    "9999-01-01"};
	struct lb_moment moment;

	for (size_t i = 0; i < LB_COUNT(texts); i++)
		assert_fails(lb_parse_moment(texts[i], &moment), "is not a time");
}

static void a_repeated_hour_is_found_within_the_recording(void **state)
{
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};
	const char *zone = "CET-1CEST,M3.5.0,M10.5.0/3";

	cover_two_hours(&meta, zone, "2026-10-25T00:45:00+02:00");
	assert_int_equal(milliseconds_into(&meta, "02:30"), 105 * 60000);
	lb_meta_release(&meta);
	cover_two_hours(&meta, zone, "2026-10-25T02:15:00+01:00");
	assert_int_equal(milliseconds_into(&meta, "02:30"), 15 * 60000);
}

static void times_read_back_across_a_step_of_the_clock(void **state)
{
	LB_CLEANUP(lb_meta_release) struct lb_meta meta = {0};

	cover_two_hours(&meta, "UTC0", "2026-03-01T10:00:00Z");

	struct lb_clock_point step = {BOOT + LB_HOUR, meta.clock.items[0].wall + 4 * LB_HOUR};

	assert_true(lb_vector_push(&meta.clock, step));
	for (uint64_t time = 0; time < 2 * LB_HOUR; time += 7 * LB_MINUTE + LB_MILLISECOND)
		assert_int_equal(
			milliseconds_into(&meta, lb_format_time(&meta, BOOT + time, 3).text),
			time / LB_MILLISECOND);
}

static void the_innermost_span_is_the_last_to_begin(void **state)
{
	LB_CLEANUP(lb_spans_release) struct lb_spans spans = {0};
	uint64_t seed = 1;

	for (lb_id name = 1; name <= 300; name++) {
		uint64_t since = random_below(&seed, 1000);
		struct lb_range range = {since, since + random_below(&seed, 40)};

		assert_true(lb_vector_push(&spans.all, (struct lb_span){range, name % 3, name}));
	}
	lb_spans_sort(&spans);
	for (uint64_t time = 0; time < 1100; time++) {
		for (int32_t tid = 0; tid < 4; tid++) {
			const struct lb_span *expected = NULL;

			lb_vector_for_each(span, &spans.all)
				if (span->tid == tid && span->range.since <= time &&
				    time <= span->range.until)
					expected = span;
			assert_ptr_equal(lb_spans_find(&spans, tid, time), expected);
		}
	}
}

static void a_timeline_sorts_and_loses_nothing(void **state)
{
	LB_CLEANUP(lb_timeline_release) struct lb_timeline timeline = {0};
	CONTENTS replayed = {.sink = {collect}};
	uint64_t seed = 2, digest = 0, count = 20000;

	lb_catalog_init(&replayed.catalog);
	for (uint64_t i = 0; i < count; i++) {
		struct lb_event event = random_event(&replayed.catalog, i % LB_STREAM_COUNT,
						     random_below(&seed, i * i + 1), &seed);

		digest += event_digest(&replayed.catalog, &event);
		assert_ok(lb_sink_put(lb_timeline_sink(&timeline), &event));
	}
	assert_ok(lb_timeline_sort(&timeline));
	lb_timeline_for_each(walk, &timeline)
		assert_ok(lb_sink_put(&replayed.sink, &walk.event));
	assert_int_equal(replayed.digest, digest);
	for (size_t i = 1; i < replayed.events.count; i++)
		assert_true(replayed.events.items[i - 1].at[LB_COL_TIME] <=
			    replayed.events.items[i].at[LB_COL_TIME]);

	const struct lb_series *cpu = &timeline.streams[LB_STREAM_CPU];

	assert_int_equal(lb_series_first_at(cpu, lb_series_get(cpu, 999, LB_COL_TIME) + 1), 1000);
}

/* A tenant that owns all of `rows`, and the last event that it was given. */
struct shop {
	struct lb_sink sink;
	struct lb_event received;
	struct lb_catalog catalog;
	struct lb_filter filter;
	struct lb_input *input;
	struct lb_tenant tenant;
	lb_id rows[LB_TABLE_COUNT]; /* one of each table, with something in every field */
	char path[32];
};

static struct lb_error *receive(struct lb_sink *sink, const struct lb_event *event)
{
	LB_CONTAINER_OF(sink, struct shop, sink)->received = *event;
	return NULL;
}

/* Works from the schemas, so that a new field is tested without a word here. */
static void fill_rows(struct shop *shop)
{
	shop->rows[LB_TABLE_STRING] = lb_add_string(&shop->catalog, "cgroup");
	for (enum lb_table table = LB_TABLE_STRING + 1; table < LB_TABLE_COUNT; table++) {
		const struct lb_table_schema *schema = &lb_table_schemas[table];
		uint64_t row[LB_ROW_MAX_SIZE / sizeof(uint64_t)] = {0};

		/* The second row refers to the first. */
		for (uint64_t number = 2; number <= 3; number++) {
			for (size_t i = 0; i < schema->field_count; i++) {
				const struct lb_field *field = &schema->fields[i];

				lb_field_set(field, row,
					     field->is_reference ? shop->rows[field->target]
								 : number);
			}
			shop->rows[table] = lb_rows_add(&shop->catalog.tables[table], row);
		}
	}
}

static struct lb_event full_event(const struct shop *shop, enum lb_stream stream)
{
	struct lb_event event = {stream};

	for (size_t i = 0; i < lb_stream_schemas[stream].column_count; i++) {
		enum lb_column column = lb_stream_schemas[stream].columns[i];
		const struct lb_column_schema *about = &lb_column_schemas[column];

		event.at[column] = about->type == LB_TYPE_REFERENCE ? shop->rows[about->target] : 1;
	}
	return event;
}

static void open_shop(struct shop *shop)
{
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	LB_AUTOCLOSE int fd = new_file();

	lb_catalog_init(&shop->catalog);
	fill_rows(shop);

	struct lb_event sample = full_event(shop, LB_STREAM_CPU);

	assert_ok(lb_snapshot_writer_new(fd, &shop->catalog, &writer));
	assert_ok(lb_sink_put(lb_snapshot_writer_sink(writer), &sample));
	assert_ok(lb_snapshot_writer_finish(writer, &(struct lb_meta){0}));
	snprintf(shop->path, sizeof(shop->path), "/proc/self/fd/%d", fd);
	assert_ok(lb_option_list("cgroup", &shop->filter.containers));
	assert_ok(lb_input_open(&(struct lb_input_request){(char *[]){shop->path}, 1},
				&shop->catalog, NULL, &shop->input));
	assert_ok(lb_input_select(shop->input, &shop->filter));
	assert_ok(lb_tenant_init(&shop->tenant, shop->input));
	shop->sink.accept = receive;
	shop->tenant.next = &shop->sink;
}

static void close_shop(struct shop *shop)
{
	lb_tenant_release(&shop->tenant);
	lb_input_free(shop->input);
	lb_filter_release(&shop->filter);
	lb_catalog_release(&shop->catalog);
}

static const void *tenants_row(struct shop *shop, enum lb_table table, lb_id id)
{
	lb_id copy = lb_translate(&shop->tenant.translator, table, id);

	return lb_rows_get(&shop->tenant.catalog.tables[table], copy);
}

/* A new column fails this until its stream's row allows it, or it is listed here. */
static void a_tenant_lacks_only_what_is_withheld_on_purpose(void **state)
{
	static const char withheld[] = " counter.device counter.port" /* RDMA's */
				       " event.value" /* a tracepoint's is the kernel's */
				       " gap.cpu";    /* where the host was busy */
	LB_CLEANUP(close_shop) struct shop shop = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer missing = {0};

	open_shop(&shop);
	for (enum lb_stream stream = 0; stream < LB_STREAM_COUNT; stream++) {
		struct lb_event event = full_event(&shop, stream);

		if (stream == LB_STREAM_GAP)
			event.at[LB_COL_LOST_STREAM] = lb_add_string(&shop.catalog, "cpu");
		shop.received = (struct lb_event){0};
		assert_ok(lb_sink_put(&shop.tenant.sink, &event));
		for (enum lb_column column = 0; column < LB_COLUMN_COUNT; column++)
			if (event.at[column] &&
			    (!shop.received.at[column] || shop.received.at[column] == LB_ABSENT))
				lb_buffer_printf(&missing, " %s.%s", lb_stream_schemas[stream].name,
						 lb_column_schemas[column].name);
	}
	for (enum lb_table table = LB_TABLE_STRING + 1; table < LB_TABLE_COUNT; table++) {
		const struct lb_table_schema *schema = &lb_table_schemas[table];
		const void *row = tenants_row(&shop, table, shop.rows[table]);

		for (size_t i = 0; i < schema->field_count; i++)
			if (!lb_field_get(&schema->fields[i], row))
				lb_buffer_printf(&missing, " %s.%s", schema->name,
						 schema->fields[i].name);
	}
	assert_string_equal(lb_buffer_text(&missing), withheld);
}

/* No output shows a named frame's offset, so only this can see that it is gone. */
static void a_tenant_gets_no_address_in_the_kernel(void **state)
{
	LB_CLEANUP(close_shop) struct shop shop = {0};
	struct lb_frame frame = {.offset = 0x1234, .flags = LB_FRAME_HAS_BIAS, .bias = 0x400000};

	open_shop(&shop);
	for (uint32_t kind = LB_MODULE_FILE; kind <= LB_MODULE_KERNEL; kind++) {
		frame.module = lb_add_module(&shop.catalog, (struct lb_module){.kind = kind});

		const struct lb_frame *given =
			tenants_row(&shop, LB_TABLE_FRAME, lb_add_frame(&shop.catalog, frame));

		assert_int_equal(given->offset + given->bias,
				 kind == LB_MODULE_FILE ? 0x401234 : 0);
		assert_int_equal(given->flags, kind == LB_MODULE_FILE ? LB_FRAME_HAS_BIAS : 0);
	}
}

static void assert_written(const struct lb_sheet *sheet, enum lb_format format,
			   const char *expected)
{
	LB_AUTOFREE char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	assert_ok(lb_sheet_write(sheet, format, file));
	fclose(file);
	assert_string_equal(text, expected);
}

static void one_table_has_three_formats(void **state)
{
	LB_CLEANUP(lb_sheet_release) struct lb_sheet sheet = {0};

	lb_sheet_column(&sheet, "name", "name", LB_SHOW_TEXT);
	lb_sheet_column(&sheet, "size", "size", LB_SHOW_SIZE);
	lb_sheet_text(&sheet, "日本e\xcc\x81");
	lb_sheet_unsigned(&sheet, 2048);
	lb_sheet_text(&sheet, "-\"\xff");
	lb_sheet_signed(&sheet, -1);
	lb_sheet_null(&sheet);
	lb_sheet_null(&sheet);
	assert_written(&sheet, LB_FORMAT_TABLE,
		       "NAME     SIZE\n"
		       "日本e\xcc\x81   2 KiB\n"
		       "-\"\\xff   -1 B\n"
		       "-           -\n");
	assert_written(&sheet, LB_FORMAT_CSV,
		       "name,size\n日本e\xcc\x81,2048\n\"'-\"\"\\xff\",-1\n,\n");
	assert_written(
		&sheet, LB_FORMAT_JSON,
		"[\n{\"name\":\"日本e\xcc\x81\",\"size\":2048},\n"
		"{\"name\":\"-\\\"\\ufffd\",\"size\":-1},\n{\"name\":null,\"size\":null}\n]\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_have_many_spellings),
		cmocka_unit_test(times_are_taken_as_programs_print_them),
		cmocka_unit_test(ago_counts_from_the_present),
		cmocka_unit_test(an_ambiguous_time_is_refused),
		cmocka_unit_test(nonsense_is_not_a_time),
		cmocka_unit_test(a_repeated_hour_is_found_within_the_recording),
		cmocka_unit_test(times_read_back_across_a_step_of_the_clock),
		cmocka_unit_test(the_innermost_span_is_the_last_to_begin),
		cmocka_unit_test(a_timeline_sorts_and_loses_nothing),
		cmocka_unit_test(a_tenant_lacks_only_what_is_withheld_on_purpose),
		cmocka_unit_test(a_tenant_gets_no_address_in_the_kernel),
		cmocka_unit_test(one_table_has_three_formats),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
