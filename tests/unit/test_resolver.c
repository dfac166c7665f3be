#include "check.h"
#include "resolve/change.h"

#define PID 100

static void a_sample_without_a_thread_id_does_not_keep_its_process(void **state)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_resolver) resolver = NULL;

	lb_catalog_init(&catalog);
	assert_null(lb_resolver_new(&catalog, NULL, LB_MIB, &resolver));
	lb_change_apply(resolver,
			&(struct lb_change){LB_CHANGE_CODE_MAPPING, PID, PID, 1,
					    lb_file_named(&resolver->files, "/mnt/app", ""),
					    .range = {0x1000, 0x2000}});
	lb_resolve_task(resolver, PID, -1, 0, 2);
	lb_change_apply(resolver, &(struct lb_change){LB_CHANGE_EXIT, PID, PID, 3});
	assert_int_equal(resolver->files.files.count, 1);
	assert_null(lb_resolver_advance(resolver, LB_MINUTE));
	assert_int_equal(resolver->tasks.threads.count, 0);
	assert_int_equal(resolver->files.files.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_without_a_thread_id_does_not_keep_its_process),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
