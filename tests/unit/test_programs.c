/* What processes are called, and which containers are one workload. */
#include "check.h"
#include "host/program_name.h"
#include "sources/processes/workload.h"

/* Words are set apart by commas here, so that one can hold a space. */
static struct lb_command_line split(const char *text, char *words)
{
	size_t size = strlen(text) + 1;

	for (size_t i = 0; i < size; i++)
		words[i] = text[i] == ',' ? '\0' : text[i];
	return (struct lb_command_line){words, size};
}

static void check_names(const char *const (*cases)[2], size_t count)
{
	char words[256];

	for (size_t i = 0; i < count; i++) {
		struct lb_command_line line = split(cases[i][0], words);

		assert_string_equal(lb_name_program(words, NULL, line).text, cases[i][1]);
	}
}

static void test_an_interpreter_is_named_with_its_script(void **state)
{
	static const char *const cases[][2] = {
		{"/usr/bin/python3.11,/srv/worker.py,--token,secret", "python3.11 worker.py"},
		{"python3.13t,-uO,-W,ignore,-Xdev,/usr/bin/gunicorn,app", "python3.13t gunicorn"},
		{"python,-um,celery,worker", "python celery"},
		{"bash,-euo,pipefail,./backup,secret", "bash backup"},
		{"sh,--,-odd", "sh -odd"},
		{"node,--max-old-space-size=512,-r,dotenv/config,server", "node server"},
		{"node,--enable-source-maps,dist/main.js,secret", "node main.js"},
		{"java,-Xmx1g,-Dpassword=secret,-jar,/app/shop.jar", "java shop.jar"},
		{"java,-cp,lib/*,--add-opens,java.base/x=ALL,com.shop.Main,secret",
		 "java com.shop.Main"},
		{"ruby3.1,-Ilib,-r,json,bin/puma", "ruby3.1 puma"},
		{"perl,-Mstrict,job.pl", "perl job.pl"},
		{"php8.2,-d,key=secret,-f,cron.php", "php8.2 cron.php"},
	};

	check_names(cases, LB_COUNT(cases));
}

static void test_no_other_argument_is_taken(void **state)
{
	static const char *const cases[][2] = {
		{"mysql,secret", "mysql"},
		{"shred,secret.sh", "shred"},
		{"php-fpm8.2,secret.php", "php-fpm8.2"},
		{"python3,-c,secret.py", "python3"},
		{"python3,-Ic,secret", "python3"},
		{"python3,-,secret", "python3"},
		{"python3,-mcelery,secret", "python3"},
		{"bash,-lc,secret", "bash"},
		{"bash,-s,--,secret", "bash"},
		{"bash,-c,--,secret", "bash"},
		{"bash,+o,secret", "bash"},
		{"node,--title,secret,app.js", "node"},
		{"node,--eval=1,secret.js", "node"},
		{"node,-pe,secret", "node"},
		{"java,@options,secret", "java"},
		{"java,--module=shop/Main,secret", "java"},
		{"perl,-lne,secret,in.pl", "perl"},
		{"perl,-0777ne,secret,in.pl", "perl"},
		{"perl,-0777ne,--,secret", "perl"},
		{"perl,-0esecret,-w,secret", "perl"},
		{"ruby,-e,secret", "ruby"},
		{"php,-r,secret", "php"},
		{"php,--,secret", "php"},
	};
	char words[64];
	struct lb_command_line cut = split("python3,worker.py", words);

	check_names(cases, LB_COUNT(cases));
	cut.size -= 3;
	assert_string_equal(lb_name_program(words, NULL, cut).text, "python3");
}

static void test_a_title_is_no_name(void **state)
{
	static const char *const cases[][3] = {
		{"postgres", "postgres: alice shop 10.0.0.7 idle", "postgres"},
		{"gunicorn: worke", "gunicorn: worker [secret]", "gunicorn: worke"},
		{"backup.sh", "/bin/sh,./backup.sh,secret", "sh backup.sh"},
		{"containerd-shim", "/bin/containerd-shim-runc-v2,secret",
		 "containerd-shim-runc-v2"},
	};
	char words[64];

	for (size_t i = 0; i < LB_COUNT(cases); i++)
		assert_string_equal(
			lb_name_running_program(cases[i][0], split(cases[i][1], words)).text,
			cases[i][2]);
}

static uint64_t workload(const char *name, const char *pod)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;

	lb_catalog_init(&catalog);

	struct lb_container row = {.name = lb_add_string(&catalog, name),
				   .runtime = lb_add_string(&catalog, "containerd"),
				   .pod = lb_add_string(&catalog, pod)};

	return lb_workload_of(&catalog, lb_add_container(&catalog, row));
}

static void test_pods_of_one_controller_are_one_workload(void **state)
{
	assert_int_equal(workload("app", "shop-api-7d9c5b8f64-x2k4q"),
			 workload("app", "shop-api-5f6b7c9d8-m9zwn"));
	assert_int_equal(workload("agent", "logs-x2k4q"), workload("agent", "logs-m9zwn"));
	assert_int_not_equal(workload("proxy", "shop-api-7d9c5b8f64-x2k4q"),
			     workload("proxy", "shop-admin-7d9c5b8f64-x2k4q"));
	assert_int_not_equal(workload("app", "shop-x2k4q"), workload("proxy", "shop-x2k4q"));
	assert_int_not_equal(workload("db", "db-0"), workload("db", "db-1"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_interpreter_is_named_with_its_script),
		cmocka_unit_test(test_no_other_argument_is_taken),
		cmocka_unit_test(test_a_title_is_no_name),
		cmocka_unit_test(test_pods_of_one_controller_are_one_workload),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
