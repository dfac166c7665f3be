/* Whether the programs for uploads and metrics are there. No storage is contacted. */
#include "doctor/check.h"
#include "ship/companion.h"

static void check(const struct lb_companion_kind *kind, const char *flag,
		  struct lb_diagnosis *diagnosis)
{
	char version[128];

	if (!lb_diagnose_error(diagnosis, LB_OFF,
			       lb_companion_check(kind, version, sizeof(version))))
		lb_diagnose(diagnosis, LB_WORKS, "for record %s, with %s", flag, version);
}

static void check_upload(const struct lb_patient *patient, struct lb_diagnosis *diagnosis)
{
	check(&lb_upload_companion, "--upload", diagnosis);
}

static void check_metrics(const struct lb_patient *patient, struct lb_diagnosis *diagnosis)
{
	check(&lb_metrics_companion, "--metrics", diagnosis);
}

const struct lb_check lb_companion_checks[] = {
	{"upload", check_upload},
	{"metrics", check_metrics},
	{0},
};
