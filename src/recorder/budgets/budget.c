#include "recorder/budgets/budget.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"
#include "confined/process.h"
#include "host/cpus.h"
#include "model/frequency.h"

#define PERCENT_OF_A_CPU (LB_SECOND / 100)
#define USUAL_CPU_FOR_EACH (5 * PERCENT_OF_A_CPU)
/* One thread does the work, and it needs room for bursts. */
#define MOST_USUAL_CPU (50 * PERCENT_OF_A_CPU)
#define USUAL_MEMORY (256 * LB_MIB)
/* At 10 us each, these cost a hundredth of a CPU. A budget that the user chose allows none. */
#define NEGLIGIBLE_RATE 1000

static void apply(struct lb_budget *budget)
{
	unsigned slowdown = budget->governor.slowdown;
	uint64_t frequency = budget->settings->capture.frequency / slowdown;

	lb_capture_slow_down(budget->capture, slowdown);
	if (budget->frequency && budget->frequency != frequency) {
		lb_note_error(
			&budget->capture->meta->notes,
			lb_frequency_changed(budget->capture->meta, budget->frequency, frequency));
		budget->varied_until = lb_now();
	}
	if (slowdown > 1)
		budget->varied_until = LB_FOREVER;
	else
		budget->varied_until = LB_MIN(budget->varied_until, lb_now());
	budget->frequency = frequency;
}

static struct lb_limit chosen_or(uint64_t chosen, uint64_t usual)
{
	return chosen ? (struct lb_limit){chosen} : (struct lb_limit){usual, NEGLIGIBLE_RATE};
}

static uint64_t digest_of_cpus(const struct lb_capture *capture)
{
	return lb_hash_bytes(capture->cpus, capture->cpu_count * sizeof(*capture->cpus));
}

/* A lower rate would not shrink the rings, so the usual budget has room for whatever they take. */
static void measure_kernel_memory(struct lb_budget *budget)
{
	struct lb_kernel_memory *in_kernel = &budget->in_kernel;

	lb_note_error(&budget->capture->meta->notes, lb_own_kernel_memory(in_kernel));
	budget->cpus_measured = digest_of_cpus(budget->capture);
	budget->governor.limits[LB_RESOURCE_MEMORY] = chosen_or(
		budget->settings->memory_budget,
		USUAL_MEMORY + budget->history_in_memory + in_kernel->rings + in_kernel->maps);
}

uint64_t lb_budget_memory(const struct lb_budget *budget)
{
	return lb_memory_with_parsers() + budget->in_kernel.rings + budget->in_kernel.maps;
}

void lb_budget_configure(struct lb_budget *budget, const struct lb_recorder_settings *settings)
{
	struct lb_governor *governor = &budget->governor;
	uint64_t usual_cpu = lb_cpus_online() * USUAL_CPU_FOR_EACH;

	budget->settings = settings;
	governor->limits[LB_RESOURCE_CPU] =
		chosen_or(settings->cpu_budget, LB_MIN(usual_cpu, MOST_USUAL_CPU));
	measure_kernel_memory(budget);
	governor->is_fixed = settings->capture.frequency_is_chosen;
	lb_governor_reset(governor);
	apply(budget);
}

static struct lb_short_text name_exceeded(const struct lb_governor *governor)
{
	uint64_t amount = governor->limits[governor->exceeded].amount;
	struct lb_short_text name;

	if (governor->exceeded == LB_RESOURCE_CPU)
		snprintf(name.text, sizeof(name.text), "--cpu-budget of %g%%",
			 100.0 * amount / LB_SECOND);
	else
		snprintf(name.text, sizeof(name.text), "--memory-budget of %.16s",
			 lb_format_size(amount).text);
	return name;
}

static void act_on(struct lb_budget *budget, enum lb_rate_decision decision)
{
	switch (decision) {
	case LB_RATE_STAYS:
		break;
	case LB_RATE_LOWERED:
		apply(budget);
		budget->say("over the %s: lowering the rate to %u Hz",
			    name_exceeded(&budget->governor).text, (unsigned)budget->frequency);
		break;
	case LB_RATE_RAISED:
		apply(budget);
		budget->say("within the budgets again: raising the rate to %u Hz",
			    (unsigned)budget->frequency);
		break;
	case LB_RATE_IS_FIXED:
		lb_note_as(
			&budget->capture->meta->notes, LB_NOTE_BUDGET,
			"the recorder went over its %s, but a --frequency that was given is never "
			"lowered",
			name_exceeded(&budget->governor).text);
		break;
	case LB_RATE_IS_LOWEST:
		lb_note_as(
			&budget->capture->meta->notes, LB_NOTE_BUDGET,
			"the recorder went over its %s even at the lowest rate; raise the budget, "
			"or record less",
			name_exceeded(&budget->governor).text);
	}
}

void lb_budget_forget(const struct lb_budget *budget, struct lb_meta *meta, uint64_t since)
{
	if (budget->varied_until < since)
		lb_frequency_forget_changes(meta);
}

void lb_budget_excuse(struct lb_budget *budget)
{
	budget->governor.last.time = 0;
}

void lb_budget_enforce(struct lb_budget *budget, uint64_t samples, double sample_rate)
{
	uint64_t now = lb_now();

	if (!lb_governor_is_due(&budget->governor, now))
		return;
	if (budget->cpus_measured != digest_of_cpus(budget->capture))
		measure_kernel_memory(budget);

	/* On a quiet host, asking /proc would be a fiftieth of all that the recorder does. */
	bool is_busy = sample_rate * LB_SLOWDOWN_STEP >=
		       budget->governor.limits[LB_RESOURCE_MEMORY].negligible_rate;
	struct lb_usage usage = {
		.time = now,
		.cpu_time = lb_cpu_time_with_parsers(),
		.samples = samples,
		.memory = is_busy ? lb_budget_memory(budget) : 0,
	};

	act_on(budget, lb_governor_decide(&budget->governor, usage));
	lb_budget_forget(budget, budget->capture->meta,
			 lb_sub_or_zero(now, budget->settings->history));
}
