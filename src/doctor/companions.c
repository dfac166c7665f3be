/* Whether the programs for uploads, pushes and metrics are there. No server is contacted. */
#include "doctor/check.h"
#include "ship/companion.h"

static struct lb_check_result check(const struct lb_companion_kind *kind, const char *flag)
{
	char version[128];
	struct lb_error *error = lb_companion_check(kind, version, sizeof(version));

	return error ? lb_failed(LB_OFF, error) : lb_works("for record %s, with %s", flag, version);
}

static struct lb_check_result check_upload(const struct lb_host_facts *host)
{
	return check(&lb_upload_companion, "--upload");
}

static struct lb_check_result check_push(const struct lb_host_facts *host)
{
	return check(&lb_push_companion, "--push");
}

static struct lb_check_result check_metrics(const struct lb_host_facts *host)
{
	return check(&lb_metrics_companion, "--metrics");
}

const struct lb_check lb_companion_checks[] = {
	{"upload", check_upload},
	{"metrics", check_metrics},
	{"push", check_push},
	{0},
};
