/* What a recording says about itself. All zeroes is empty, and the struct owns its contents. */
#pragma once

#include "base/notes.h"
#include "model/event.h"

/* The wall clock, in nanoseconds since 1970, at one moment. A step of that clock adds another. */
struct lb_clock_point {
	uint64_t time;
	uint64_t wall;
};

/* Why a snapshot was saved, where something asked for it. */
struct lb_trigger_info {
	char *kind; /* "crash", "oom", ...; NULL where there was no trigger */
	char *text; /* a sentence for people */
	uint64_t time;
	char *container; /* NULL outside any container */
	char *cgroup;
	int32_t pid; /* 0 where it was not about one process */
};

/* Present where short threads took much CPU time that has no samples, and no gap. */
#define LB_UNSAMPLED_PROPERTY "unsampled"

/* Present in what was made for a tenant, whose containers are renumbered. */
#define LB_TENANT_PROPERTY "extract"

/* What the cpu stream's weights count, where that is not nanoseconds. */
#define LB_PROPERTY_CPU_UNIT "cpu_unit"

struct lb_property {
	char *key;
	char *value;
};

struct lb_meta {
	struct lb_range covered;
	uint32_t streams; /* those that were being recorded, with events or not */
	LB_VECTOR(struct lb_clock_point) clock; /* in order of time; empty where it is unknown */
	/* Facts for people, in order: "host", "kernel", "arch", "command", "frequency", ... */
	LB_VECTOR(struct lb_property) properties;
	struct lb_trigger_info trigger;
	struct lb_notes notes; /* the recorder's warnings */
};

/* Adds or replaces a property. */
struct lb_error *lb_meta_set(struct lb_meta *meta, const char *key, const char *format, ...)
	LB_PRINTF(3, 4);
/* NULL where it is absent. */
const char *lb_meta_get(const struct lb_meta *meta, const char *key);
/* Whether the stream's weights are nanoseconds in this recording. */
bool lb_meta_weighs_time(const struct lb_meta *meta, enum lb_stream stream);
/* False where the recording has no wall clock. */
bool lb_meta_wall_time(const struct lb_meta *meta, uint64_t time, uint64_t *wall);

/* `to` must be empty, and needs releasing even after a failure. */
struct lb_error *lb_meta_copy(struct lb_meta *to, const struct lb_meta *from);
struct lb_error *lb_trigger_info_copy(struct lb_trigger_info *to,
				      const struct lb_trigger_info *from);
void lb_trigger_info_release(struct lb_trigger_info *trigger);
void lb_meta_release(struct lb_meta *meta);
