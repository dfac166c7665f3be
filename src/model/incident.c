#include "model/incident.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

/* The numbers are the same on x86-64 and arm64. */
static const char *const crash_signals[] = {
	[SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT",
	[SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE", [SIGSEGV] = "SIGSEGV", [SIGXCPU] = "SIGXCPU",
	[SIGXFSZ] = "SIGXFSZ", [SIGSYS] = "SIGSYS",
};

bool lb_signal_is_crash(uint64_t signal)
{
	return signal < LB_COUNT(crash_signals) && crash_signals[signal];
}

struct lb_short_text lb_signal_name(uint64_t signal)
{
	struct lb_short_text name;

	if (lb_signal_is_crash(signal))
		snprintf(name.text, sizeof(name.text), "%s", crash_signals[signal]);
	else
		snprintf(name.text, sizeof(name.text), "signal %" PRIu64, signal);
	return name;
}
