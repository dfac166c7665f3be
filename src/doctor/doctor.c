#include "doctor/doctor.h"

static bool run_check(const struct lb_check *check, const struct lb_host_facts *host,
		      lb_check_results *results)
{
	struct lb_check_result result = check->needs_sampling && results->items[0].verdict == LB_OFF
						? lb_off(results->items[0].fix, "needs sampling")
						: check->run(host);

	result.feature = check->feature;
	return lb_vector_push(results, result);
}

struct lb_error *lb_run_checks(pid_t family, lb_check_results *results)
{
	static const struct lb_check *const tables[] = {lb_sampling_checks, lb_container_checks,
							lb_stream_checks, lb_runtime_checks,
							lb_companion_checks};
	LB_OWNED(lb_cgroups) cgroups = NULL;

	LB_TRY(lb_cgroups_open("/", &cgroups));

	struct lb_host_facts host = {cgroups, .family = family};

	/* The first check meets the same refusal, and reports it. */
	lb_error_free(lb_perf_probe(&host.abilities));
	for (size_t i = 0; i < LB_COUNT(tables); i++)
		for (const struct lb_check *check = tables[i]; check->feature; check++)
			if (!run_check(check, &host, results))
				return lb_error_no_memory();
	return NULL;
}
