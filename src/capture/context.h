/* The state that all parts of a capture share, and their way to hand over events. */
#pragma once

#include "base/io/loop.h"
#include "capture/bpf/sampling.h"
#include "capture/settings.h"
#include "model/meta.h"
#include "perf/open.h"
#include "resolve/resolver.h"
#include "ring/kernel.h"

struct lb_open_source {
	const struct lb_source *type;
	void *state;
};

struct lb_capture {
	/* Borrowed. Set these, and zero the rest. */
	const struct lb_capture_settings *settings;
	const struct lb_source *const *source_types; /* ends with NULL */
	struct lb_scope *scope;
	struct lb_loop *loop;
	struct lb_catalog *catalog;
	struct lb_meta *meta; /* its notes are the place for warnings */
	struct lb_sink *sink;

	struct lb_perf_abilities abilities;
	struct lb_bpf_filter *bpf; /* NULL unless BPF is in use... */
	struct lb_error *no_bpf;   /* ...and then this says why */
	struct lb_bpf_sampling sampling;
	struct lb_cgroups *cgroups;
	struct lb_resolver *resolver;
	struct lb_queue *queue; /* these two are the resolver's */
	struct lb_tasks *tasks;
	struct lb_sink emitter; /* lb_capture_emit() as a sink, for lb_resolve_sample() */
	/* Set by the memory source. The sink outlasts it, and also hears of deaths. */
	struct lb_memory_source *memory;
	struct lb_sink to_memory;
	bool sees_crashes;
	bool is_saving; /* a snapshot follows, so a harvest must leave nothing for later */
	uint64_t started;
	uint64_t harvested; /* all up to this time has been handed over, or waits for a file */

	/* Private to capture/. */
	struct lb_processes *processes;
	LB_VECTOR(struct lb_open_source) sources;
	LB_VECTOR(struct lb_sampler *) samplers;
	uint64_t *cpus; /* each one's incarnation */
	size_t cpu_count;
	size_t ring_memory;	    /* what is left for each CPU */
	size_t process_ring_memory; /* what the process rings took of it, for good */
	struct lb_ring_reader reader;
	struct lb_watch scope_watch;
	bool scope_has_news;
	uint64_t ticked;
	uint64_t next_harvest;
	uint64_t yields_until;
	struct lb_range pause; /* the latest; it ends at LB_FOREVER while it lasts */
};

static inline bool lb_capture_is_paused(const struct lb_capture *capture)
{
	return capture->pause.until == UINT64_MAX;
}

/* Every event before this time has been handed over. It lags by LB_LONGEST_WAIT at most. */
static inline uint64_t lb_capture_settled(const struct lb_capture *capture)
{
	return LB_MIN(capture->harvested, lb_resolver_settled(capture->resolver));
}

struct lb_error *lb_capture_emit(struct lb_capture *capture, const struct lb_event *event);
struct lb_error *lb_capture_gap(struct lb_capture *capture, const struct lb_gap *gap);
/* For a loss of nobody knows how much, on any CPU. */
struct lb_error *lb_capture_loss(struct lb_capture *capture, enum lb_stream stream,
				 struct lb_range range, const char *reason);
/* An event of model/incident.h, with no stack. */
struct lb_error *lb_capture_death(struct lb_capture *capture, const char *name, int signal,
				  lb_id task, uint64_t time);
/* Brings the next harvest forward to `time`, if that is earlier. */
void lb_capture_harvest_by(struct lb_capture *capture, uint64_t time);
