/*
 * RDMA counters, in the counter stream.
 *
 * Reading one asks the device's firmware, which can take minutes and cannot be interrupted. So each
 * device is read on a thread of its own, a harvest takes what has arrived, and a device that is
 * late gets a gap. A snapshot waits only for the devices that were quick the last time.
 */
#include "host/rdma/counters.h"

#include <stdio.h>

#include "base/background_job.h"
#include "base/clock.h"
#include "capture/source.h"
#include "model/rdma_counter.h"

#define MAX_DEVICES 64
/* A snapshot waits this long for fresh values, unless the device took longer the last time. */
#define LONGEST_WAIT (200 * LB_MILLISECOND)
#define USUAL_READ_TIME (100 * LB_MILLISECOND)
#define STALL (3 * LB_SECOND)
/* For this long the kernel may answer from what it read for us the last time. */
#define CACHE_TIME (20 * LB_MILLISECOND)

struct reading {
	struct lb_rdma_tree tree;
	struct lb_rdma_name device;
	lb_rdma_counters counters;
	struct lb_error *error;
	uint64_t finished;
};

struct device {
	struct lb_rdma_name name;
	struct lb_background_job *job;
	struct reading *reading; /* the job's while that is under way */
	uint64_t started;
	uint64_t accounted; /* up to here there are readings or a gap */
	bool is_slow;
	bool has_counters;
	bool is_listed;
};

struct rdma {
	struct lb_capture *capture;
	struct lb_rdma_tree tree;
	LB_VECTOR(struct device) devices;
	bool is_withheld;
};

static void read_device(void *argument)
{
	struct reading *reading = argument;
	struct timespec fresh = lb_timespec(reading->finished + CACHE_TIME);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &fresh, NULL);
	reading->error = lb_rdma_read(&reading->tree, reading->device.text, &reading->counters);
	reading->finished = lb_now();
}

static void free_reading(void *argument)
{
	struct reading *reading = argument;

	lb_vector_release(&reading->counters);
	lb_error_free(reading->error);
	free(reading);
}

static struct lb_error *report_gap(struct rdma *rdma, struct device *device, uint64_t until,
				   const char *reason)
{
	struct lb_range range = {device->accounted, until};

	device->accounted = until;
	return lb_capture_loss(rdma->capture, LB_STREAM_COUNTER, range, reason);
}

/* Events have no group, so where one port has a name twice, the later one takes its group's. */
static lb_id name_of(struct lb_catalog *catalog, const lb_rdma_counters *counters,
		     const struct lb_rdma_counter *counter)
{
	char name[2 * sizeof(counter->name)];

	for (const struct lb_rdma_counter *other = counters->items; other < counter; other++) {
		if (other->port == counter->port && other->group != counter->group &&
		    strcmp(other->name.text, counter->name.text) == 0) {
			snprintf(name, sizeof(name), "%s/%s", counter->group, counter->name.text);
			return lb_add_string(catalog, name);
		}
	}
	return lb_add_string(catalog, counter->name.text);
}

/* Hands a collected reading to the history, and to `also`. No event is later than `latest`. */
static struct lb_error *hand_over(struct rdma *rdma, struct device *device, uint64_t latest,
				  struct lb_sink *also)
{
	struct lb_catalog *catalog = rdma->capture->catalog;
	struct reading *reading = device->reading;
	struct lb_event event = {.stream = LB_STREAM_COUNTER};

	device->is_slow = reading->finished - device->started > LONGEST_WAIT;
	device->has_counters |= reading->counters.count > 0;
	device->accounted = reading->finished;
	lb_note_error(&rdma->capture->meta->notes, LB_STEAL(reading->error));
	lb_vector_for_each(counter, &reading->counters) {
		if (!counter->has_value)
			continue;
		event.at[LB_COL_TIME] = LB_MIN(counter->time, latest);
		event.at[LB_COL_SOURCE] = lb_add_string(catalog, LB_RDMA_SOURCE);
		event.at[LB_COL_DEVICE] = lb_add_string(catalog, device->name.text);
		event.at[LB_COL_PORT] = counter->port;
		event.at[LB_COL_NAME] = name_of(catalog, &reading->counters, counter);
		event.at[LB_COL_VALUE] = counter->value;
		LB_TRY(lb_capture_emit(rdma->capture, &event));
		LB_TRY(also ? lb_sink_put(also, &event) : NULL);
	}
	return NULL;
}

static struct lb_error *start_readings(struct rdma *rdma)
{
	lb_vector_for_each(device, &rdma->devices) {
		if (lb_background_job_is_under_way(device->job))
			continue;
		device->started = lb_now();
		LB_TRY(lb_background_job_start(device->job));
	}
	return NULL;
}

/* Waits until `deadline` for the quick devices whose reading began in `begun`. */
static struct lb_error *collect(struct rdma *rdma, struct lb_range begun, uint64_t deadline,
				uint64_t latest, struct lb_sink *also)
{
	lb_vector_for_each(device, &rdma->devices) {
		uint64_t limit = device->is_slow ? 0 : device->started + LONGEST_WAIT;

		if (device->started >= begun.since && device->started <= begun.until &&
		    lb_background_job_collect(device->job, LB_MIN(deadline, limit)))
			LB_TRY(hand_over(rdma, device, latest, also));
	}
	return NULL;
}

static struct lb_error *keep_listed(struct rdma *rdma, const struct lb_rdma_name *name)
{
	lb_vector_for_each(device, &rdma->devices) {
		if (strcmp(device->name.text, name->text) == 0) {
			device->is_listed = true;
			return NULL;
		}
	}
	if (rdma->devices.count == MAX_DEVICES) {
		lb_note_as(&rdma->capture->meta->notes, LB_NOTE_SOURCE,
			   "only %d RDMA devices are recorded", MAX_DEVICES);
		return NULL;
	}
	if (!lb_vector_reserve(&rdma->devices, rdma->devices.count + 1))
		return lb_error_no_memory();

	struct device device = {*name, .reading = calloc(1, sizeof(struct reading)),
				.accounted = lb_now(), .is_listed = true};

	LB_TRY(lb_background_job_new(read_device, free_reading, device.reading, &device.job));
	*device.reading = (struct reading){rdma->tree, *name};
	rdma->devices.items[rdma->devices.count++] = device;
	rdma->capture->meta->streams |= LB_STREAM_BIT(LB_STREAM_COUNTER);
	return NULL;
}

static struct lb_error *follow_devices(struct rdma *rdma, uint64_t now)
{
	LB_CLEANUP(lb_vector_release) lb_rdma_names names = {0};

	LB_TRY(rdma->is_withheld ? NULL : lb_rdma_list(&rdma->tree, &names));
	if (names.count && !rdma->devices.count &&
	    lb_note_error_as(&rdma->capture->meta->notes, LB_NOTE_SOURCE,
			     lb_rdma_check(&rdma->tree))) {
		rdma->is_withheld = true;
		return NULL;
	}
	lb_vector_for_each(device, &rdma->devices)
		device->is_listed = false;
	lb_vector_for_each(name, &names)
		LB_TRY(keep_listed(rdma, name));
	for (size_t i = rdma->devices.count; i--;) {
		struct device device = rdma->devices.items[i];

		if (device.is_listed)
			continue;
		lb_background_job_free(device.job);
		lb_vector_swap_remove(&rdma->devices, i);
		if (device.has_counters)
			LB_TRY(report_gap(rdma, &device, now, "RDMA device went away"));
	}
	return NULL;
}

static struct lb_error *harvest(void *state, uint64_t now)
{
	return collect(state, LB_ALL_TIME, 0, LB_FOREVER, NULL);
}

static struct lb_error *tick(void *state, uint64_t now)
{
	struct rdma *rdma = state;

	if (lb_capture_is_paused(rdma->capture))
		return NULL;
	LB_TRY(follow_devices(rdma, now));
	lb_vector_for_each(device, &rdma->devices)
		if (lb_background_job_is_under_way(device->job) &&
		    now > LB_MAX(device->started, device->accounted) + STALL)
			LB_TRY(report_gap(rdma, device, now, "RDMA device is slow"));
	if (rdma->devices.count)
		lb_capture_harvest_by(rdma->capture, now + USUAL_READ_TIME);
	return start_readings(rdma);
}

/* A snapshot ends at `now`, so the values that are read for it, a moment later, get that time. */
static struct lb_error *ongoing(void *state, uint64_t now, uint64_t min_duration,
				struct lb_sink *sink)
{
	struct rdma *rdma = state;
	uint64_t deadline = lb_now() + LONGEST_WAIT;

	if (min_duration)
		return NULL;
	LB_TRY(collect(rdma, (struct lb_range){0, now}, deadline, now - 1, sink));
	LB_TRY(start_readings(rdma));
	return collect(rdma, (struct lb_range){now, LB_FOREVER}, deadline, now, sink);
}

static struct lb_error *open_rdma(struct lb_capture *capture, void **state)
{
	struct rdma *rdma = *state = calloc(1, sizeof(*rdma));

	if (!rdma)
		return lb_error_no_memory();
	rdma->capture = capture;

	struct lb_error *error = lb_rdma_tree_init(&rdma->tree, capture->settings->sysfs);

	if (error) {
		error->usage = true; /* only a directory that the user gave can be wrong */
		return error;
	}
	return NULL;
}

/* The first values should be from before the recorded command starts. */
static struct lb_error *take_first_values(void *state)
{
	struct rdma *rdma = state;

	LB_TRY(tick(rdma, lb_now()));
	return collect(rdma, LB_ALL_TIME, LB_FOREVER, LB_FOREVER, NULL);
}

static void close_rdma(void *state)
{
	struct rdma *rdma = state;

	lb_vector_for_each(device, &rdma->devices)
		lb_background_job_free(device->job);
	lb_vector_release(&rdma->devices);
	free(rdma);
}

const struct lb_source lb_rdma_source = {
	.name = "RDMA counters",
	.open = open_rdma,
	.close = close_rdma,
	.begin = take_first_values,
	.harvest = harvest,
	.tick = tick,
	.ongoing = ongoing,
};
