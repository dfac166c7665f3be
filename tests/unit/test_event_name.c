#include <stdio.h>
#include <sys/stat.h>

#include "check.h"
#include "host/events/name.h"

/* A monitoring unit as sysfs shows one, since virtual machines seldom have any. */
static char units[] = "/tmp/lookback-units-XXXXXX";
static const char *const folders[] = {"cpu", "cpu/events", "cpu/format"};
static const char *const files[][2] = {
	{"cpu/type", "4"},
	{"cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
	{"cpu/format/event", "config:0-7,32-35"},
	{"cpu/format/umask", "config:8-15"},
	{"cpu/format/edge", "config:18"},
	{"cpu/format/ldlat", "config1:0-15"},
};

static int make_units(void **state)
{
	assert_non_null(mkdtemp(units));
	assert_int_equal(chdir(units), 0);
	for (size_t i = 0; i < LB_COUNT(folders); i++)
		assert_int_equal(mkdir(folders[i], 0700), 0);
	for (size_t i = 0; i < LB_COUNT(files); i++) {
		FILE *file = fopen(files[i][0], "w");

		fprintf(file, "%s\n", files[i][1]);
		fclose(file);
	}
	return 0;
}

static int remove_units(void **state)
{
	for (size_t i = 0; i < LB_COUNT(files); i++)
		unlink(files[i][0]);
	for (size_t i = LB_COUNT(folders); i--;)
		rmdir(folders[i]);
	return rmdir(units);
}

static struct lb_named_event named(const char *text)
{
	struct lb_named_event event;

	assert_ok(lb_event_from_name(units, text, &event));
	return event;
}

static void generic_events_have_several_spellings(void **state)
{
	struct lb_named_event switches = named("CS"), faults = named("page_faults/period=50/u");

	assert_string_equal(switches.name, "context-switches");
	assert_true(switches.is_occasional && !switches.has_address);
	assert_string_equal(faults.name, "page-faults:u");
	assert_true(faults.has_address && faults.attr.exclude_kernel && !faults.attr.freq);
	assert_int_equal(faults.attr.sample_period, 50);
	assert_int_equal(named("dtlb-load-misses").attr.config, 0x10003);
	assert_int_equal(named("cycles:pp").attr.precise_ip, 2);
	assert_false(named("cpu-clock").is_occasional);
	assert_int_equal(named("r01c2").attr.config, 0x1c2);
}

static void a_unit_says_where_its_fields_go(void **state)
{
	struct lb_named_event loads = named("mem-loads");

	assert_int_equal(loads.attr.type, 4);
	assert_int_equal(loads.attr.config, 0x1cd);
	assert_int_equal(loads.attr.config1, 3);
	assert_true(loads.has_address && loads.attr.precise_ip);
	assert_int_equal(named("cpu/mem-loads,ldlat=64/").attr.config1, 64);
	assert_int_equal(named("cpu/event=0x28f,edge/").attr.config, 0x20004008f);
}

static void mistakes_are_named(void **state)
{
	struct lb_named_event event;
	LB_OWNED(lb_error) generic = lb_event_from_name(units, "cache-mises", &event);
	LB_OWNED(lb_error) of_a_unit = lb_event_from_name(units, "mem-lods", &event);

	assert_string_equal(generic->hint, "did you mean 'cache-misses'?");
	assert_string_equal(of_a_unit->hint, "did you mean 'mem-loads'?");
	assert_fails(lb_event_from_name(units, "cpu/umask=256/", &event), "too large");
	assert_fails(lb_event_from_name(units, "cpu/mask=1/", &event), "no event or field");
	assert_fails(lb_event_from_name(units, "cs/often/", &event), "neither period");
	assert_fails(lb_event_from_name(units, ":u", &event), "no event");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(generic_events_have_several_spellings),
		cmocka_unit_test(a_unit_says_where_its_fields_go),
		cmocka_unit_test(mistakes_are_named),
	};

	return cmocka_run_group_tests(tests, make_units, remove_units);
}
