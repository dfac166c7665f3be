/*
 * Records a scope: opens the sources, harvests them, and hands resolved events to a sink.
 *
 * A sample can be named only with its process as that was at the time, and the two come through
 * different rings on different CPUs. So nothing is resolved as it is read. A harvest first moves
 * samples, then process records, then the sources' own items into one queue, and only then lets the
 * resolver go through that in order of time, up to the moment at which the harvest began. Nothing
 * runs between harvests but the reading of process records, and whoever needs an earlier harvest
 * asks for it, so that an idle host sleeps.
 */
#pragma once

#include "capture/context.h"

/* lb_capture_close() is needed even after a failure. */
struct lb_error *lb_capture_open(struct lb_capture *capture);
/* Applies other settings. The moment that this takes becomes a gap. */
struct lb_error *lb_capture_reopen(struct lb_capture *capture,
				   const struct lb_capture_settings *settings);
void lb_capture_close(struct lb_capture *capture);

/* Hands over everything up to now. Call it when `next_harvest` has come, and for a snapshot. */
void lb_capture_harvest(struct lb_capture *capture);
/* See lb_source.ongoing. Its time is that of the last harvest. */
void lb_capture_ongoing(struct lb_capture *capture, uint64_t min_duration, struct lb_sink *sink);
/* The same with 0, from only the sources that the archive asks. */
void lb_capture_ongoing_for_archive(struct lb_capture *capture, struct lb_sink *sink);
/* And from just the source of this name, which must be one that needs no stacks. */
void lb_capture_ongoing_of(struct lb_capture *capture, const char *name, struct lb_sink *sink);
/* Gives back what its buffers grew to in a storm. */
void lb_capture_shrink(struct lb_capture *capture);
void lb_capture_pause(struct lb_capture *capture, bool paused);
/* Just after a harvest: makes the CPU samples' period this many times that of the settings. */
void lb_capture_slow_down(struct lb_capture *capture, unsigned factor);

/* lb_resolver_begin_waiting(), with the rings emptied meanwhile. */
void lb_capture_begin_waiting(struct lb_capture *capture, uint64_t limit);
