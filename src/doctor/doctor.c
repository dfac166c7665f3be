#include "doctor/doctor.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "doctor/check.h"

void lb_diagnose(struct lb_diagnosis *diagnosis, enum lb_verdict verdict, const char *format, ...)
{
	va_list arguments;

	diagnosis->verdict = verdict;
	va_start(arguments, format);
	vsnprintf(diagnosis->detail, sizeof(diagnosis->detail), format, arguments);
	va_end(arguments);
}

void lb_prescribe(struct lb_diagnosis *diagnosis, const char *fix)
{
	lb_copy_text(diagnosis->fix, sizeof(diagnosis->fix), fix);
}

bool lb_diagnose_error(struct lb_diagnosis *diagnosis, enum lb_verdict verdict,
		       struct lb_error *error)
{
	if (!error)
		return false;
	lb_diagnose(diagnosis, verdict, "%s", error->message);
	lb_prescribe(diagnosis, error->hint ?: "");
	lb_error_free(error);
	return true;
}

int lb_try_event(struct perf_event_attr attr, pid_t tid, int cgroup_fd)
{
	attr.disabled = true;

	LB_AUTOCLOSE int fd = lb_perf_event_open(&attr, tid, cgroup_fd, LB_MAX(sched_getcpu(), 0));

	return fd < 0 ? errno : 0;
}

static struct lb_error *run_check(const struct lb_check *check, const struct lb_patient *patient,
				  lb_diagnoses *diagnoses)
{
	struct lb_diagnosis *diagnosis = lb_vector_append(diagnoses);

	if (!diagnosis)
		return lb_error_no_memory();
	diagnosis->feature = check->feature;
	if (check->needs_sampling && diagnoses->items[0].verdict == LB_OFF) {
		lb_diagnose(diagnosis, LB_OFF, "needs sampling");
		lb_prescribe(diagnosis, diagnoses->items[0].fix);
	} else {
		check->run(patient, diagnosis);
	}
	return NULL;
}

struct lb_error *lb_check_up(lb_diagnoses *diagnoses)
{
	static const struct lb_check *const tables[] = {lb_sampling_checks, lb_container_checks,
							lb_stream_checks, lb_companion_checks};
	LB_OWNED(lb_cgroups) cgroups = NULL;

	LB_TRY(lb_cgroups_open("/", &cgroups));

	struct lb_patient patient = {cgroups};

	/* The first check meets the same refusal, and reports it. */
	lb_error_free(lb_perf_probe(&patient.abilities));
	for (size_t i = 0; i < LB_COUNT(tables); i++)
		for (const struct lb_check *check = tables[i]; check->feature; check++)
			LB_TRY(run_check(check, &patient, diagnoses));
	return NULL;
}
