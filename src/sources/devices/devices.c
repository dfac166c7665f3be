/*
 * The disk stream and the network stream.
 *
 * A request or a retransmit is far too frequent to send, above all in a storm. So the BPF program
 * adds them up by owner (accounts.bpf.h), and once a second each account becomes an event.
 */
#include <bpf/bpf.h>

#include "base/clock.h"
#include "capture/far_end.h"
#include "capture/source.h"
#include "model/tenant.h"
#include "sources/devices/owners.h"
#include "sources/devices/program.h"
#include "sources/devices/totals.h"

/* A little under a second, so that each tick's harvest has a reading. */
#define READING_INTERVAL (900 * LB_MILLISECOND)
/* By default the kernel writes a dirty page within 35 s. */
#define DIRTY_PERIOD (40 * LB_SECOND)
#define NO_STAT LB_STAT_COUNT

struct devices {
	struct lb_capture *capture;
	struct lb_devices_program program;
	struct lb_io_owners owners;
	struct lb_io_totals totals;
	struct lb_tenant_losses losses;
	struct lb_devices_status reported;
	uint64_t scope_version;
	uint64_t read_at, period_began;
	/* Room for one reading. */
	struct lb_io_key keys[LB_DEVICE_ACCOUNTS];
	struct lb_io_amounts amounts[LB_DEVICE_ACCOUNTS];
};

/* What an account becomes: an event and a counter's rise, or else a gap. */
static const struct meaning {
	enum lb_stream stream;
	unsigned label;
	enum lb_cgroup_stat stat;
	const char *loss;
} meanings[LB_IO_KIND_COUNT] = {
	[LB_IO_READ] = {LB_STREAM_DISK, LB_DIRECTION_READ, LB_STAT_IO_READ},
	[LB_IO_WRITE] = {LB_STREAM_DISK, LB_DIRECTION_WRITE, LB_STAT_IO_WRITE},
	[LB_IO_FILE_REFUSED] = {LB_STREAM_DISK, .loss = "too many dirty files to time"},
	[LB_IO_REQUEST_REFUSED] = {LB_STREAM_DISK, .loss = "too many requests to time"},
	[LB_IO_COMPLETION_MISSED] = {LB_STREAM_DISK, .loss = "not timed by the kernel"},
	[LB_IO_SOCKET_REFUSED] = {LB_STREAM_NETWORK, .loss = "no kernel memory for a socket"},
	[LB_IO_LISTENER_REFUSED] = {LB_STREAM_NETWORK, .loss = "too many listeners"},
	[LB_IO_OLD_SOCKET_REFUSED] = {LB_STREAM_NETWORK, .loss = "too many older sockets"},
	[LB_IO_RETRANSMIT] = {LB_STREAM_NETWORK, LB_NETWORK_RETRANSMIT, LB_STAT_NET_RETRANSMITS},
	[LB_IO_RESET_SENT] = {LB_STREAM_NETWORK, LB_NETWORK_RESET_SENT, NO_STAT},
	[LB_IO_RESET_RECEIVED] = {LB_STREAM_NETWORK, LB_NETWORK_RESET_RECEIVED, NO_STAT},
	[LB_IO_FAILED_CONNECT] = {LB_STREAM_NETWORK, LB_NETWORK_FAILED_CONNECT, NO_STAT},
	[LB_IO_LISTEN_OVERFLOW] = {LB_STREAM_NETWORK, LB_NETWORK_LISTEN_OVERFLOW,
				   LB_STAT_NET_LISTEN_OVERFLOWS},
};

static const char *why_connect_failed(unsigned error)
{
	switch (error) {
	case ECONNREFUSED:
		return "refused";
	case ETIMEDOUT:
		return "timed out";
	case LB_CONNECT_ABANDONED:
		return "abandoned";
	case LB_CONNECT_NO_PORT:
		return "no local port";
	default:
		return "unreachable"; /* all the others come from ICMP */
	}
}

static void describe_disk(struct lb_catalog *catalog, const struct lb_io_key *key,
			  const struct lb_io_amounts *amounts, struct lb_event *event)
{
	event->at[LB_COL_WEIGHT] = amounts->bytes;
	event->at[LB_COL_DEVICE] = lb_add_string(catalog, key->device);
	event->at[LB_COL_DIRECTION] = meanings[key->kind].label;
	event->at[LB_COL_OPERATIONS] = amounts->count;
	event->at[LB_COL_LATENCY] = amounts->latency;
	event->at[LB_COL_LONGEST] = amounts->longest;
}

static void describe_network(struct lb_capture *capture, const struct lb_io_key *key,
			     const struct lb_io_amounts *amounts, struct lb_event *event)
{
	event->at[LB_COL_WEIGHT] = amounts->count;
	event->at[LB_COL_NETWORK_KIND] = meanings[key->kind].label;
	event->at[LB_COL_CONNECTION] = key->far.role;
	if (key->kind == LB_IO_FAILED_CONNECT)
		event->at[LB_COL_REASON] =
			lb_add_string(capture->catalog, why_connect_failed(key->error));
	lb_far_end_put(capture->resolver, &key->far, event);
}

static struct lb_error *lose(struct devices *devices, enum lb_stream stream, struct lb_range period,
			     const char *reason, lb_id task)
{
	struct lb_gap gap = {stream, period, reason, LB_ABSENT, LB_ABSENT, task};

	return lb_tenant_losses_add(&devices->losses, devices->capture->catalog, &gap)
		       ? NULL
		       : lb_error_no_memory();
}

static struct lb_error *post(struct devices *devices, const struct lb_io_key *key,
			     const struct lb_io_amounts *amounts, struct lb_range period)
{
	struct lb_capture *capture = devices->capture;
	const struct meaning *meaning = &meanings[key->kind];
	lb_id task =
		lb_io_owner_row(&devices->owners, capture->resolver, &key->owner, period.until);
	struct lb_event event = {.stream = meaning->stream};

	/* One that was read as it was being opened is still empty. */
	if (key->kind == LB_IO_DIRTIED || !(amounts->count || amounts->bytes))
		return NULL;
	if (meaning->loss || !task)
		return lose(devices, meaning->stream, period,
			    meaning->loss ?: "its cgroup had gone", task);
	event.at[LB_COL_TIME] = LB_MIN(LB_MAX(amounts->time, period.since + 1), period.until);
	event.at[LB_COL_TASK] = task;
	if (meaning->stream == LB_STREAM_DISK)
		describe_disk(capture->catalog, key, amounts, &event);
	else
		describe_network(capture, key, amounts, &event);
	LB_TRY(lb_capture_emit(capture, &event));
	if (meaning->stat != NO_STAT &&
	    !lb_io_totals_add(&devices->totals, task, meaning->stat, event.at[LB_COL_WEIGHT]))
		return lb_error_no_memory();
	return NULL;
}

static struct lb_error *post_accounts(struct devices *devices, struct lb_range period)
{
	struct lookback_io *skeleton = devices->program.skeleton;
	uint64_t opened = skeleton->bss->status.opened;
	uint32_t count = LB_DEVICE_ACCOUNTS, position;
	struct lb_error *error = NULL;

	if (opened == skeleton->bss->control.opened_before)
		return NULL;
	/* ENOENT says that this batch was the last. */
	if (bpf_map_lookup_and_delete_batch(bpf_map__fd(skeleton->maps.io_accounts), NULL,
					    &position, devices->keys, devices->amounts, &count,
					    NULL) &&
	    errno != ENOENT)
		return lb_error_os(errno, "cannot read a BPF map");
	skeleton->bss->control.opened_before = opened;
	skeleton->bss->control.readings++;
	for (size_t i = 0; i < count; i++)
		lb_error_keep_first(&error,
				    post(devices, &devices->keys[i], &devices->amounts[i], period));
	lb_error_keep_first(&error, lb_io_totals_flush(&devices->totals, period));
	return error;
}

static struct lb_error *report_losses(struct devices *devices, struct lb_range period)
{
	struct lb_devices_status before = devices->reported;

	devices->reported = devices->program.skeleton->bss->status;
	if (devices->reported.unbooked_disk != before.unbooked_disk)
		LB_TRY(lose(devices, LB_STREAM_DISK, period, "too many cgroups", 0));
	if (devices->reported.unbooked_network != before.unbooked_network)
		LB_TRY(lose(devices, LB_STREAM_NETWORK, period, "too many cgroups", 0));
	return lb_tenant_losses_flush(&devices->losses, devices->capture->catalog,
				      &devices->capture->emitter);
}

static struct lb_error *visit_listeners(const struct lookback_io *skeleton)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);

	if (skeleton->bss->status.listeners &&
	    bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.visit_listeners), &run))
		return lb_error_os(errno, "cannot go through the listening sockets with BPF");
	return NULL;
}

static struct lb_error *take_reading(void *state, const void *now, size_t size)
{
	struct devices *devices = state;
	struct lookback_io *skeleton = devices->program.skeleton;
	struct lb_range period = {LB_MAX(devices->read_at, devices->capture->started),
				  *(const uint64_t *)now};
	struct lb_error *error = visit_listeners(skeleton);

	devices->read_at = period.until;
	lb_error_keep_first(&error, post_accounts(devices, period));
	lb_error_keep_first(&error, report_losses(devices, period));
	if (period.until > devices->period_began + DIRTY_PERIOD) {
		devices->period_began = period.until;
		skeleton->bss->control.files_before = skeleton->bss->status.files;
		skeleton->bss->control.period++;
	}
	return error;
}

static struct lb_error *adopt_sockets(struct devices *devices)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer nothing = {0};
	const struct bpf_link *iterator = devices->program.skeleton->links.adopt_socket;

	devices->scope_version = lb_bpf_filter_version(devices->capture->bpf);
	if (iterator && !lb_bpf_iterate(iterator, &nothing))
		return lb_error_os(errno, "cannot go through the open sockets with BPF");
	return NULL;
}

static struct lb_error *harvest(void *state, uint64_t now)
{
	struct devices *devices = state;
	struct lb_capture *capture = devices->capture;

	/* The accounts stay until they are read, so a full queue only delays them. */
	if (capture->is_saving || now >= devices->read_at + READING_INTERVAL)
		lb_queue_push(capture->queue, now, &now, sizeof(now), take_reading, devices);
	if (devices->scope_version == lb_bpf_filter_version(capture->bpf))
		return NULL;
	return adopt_sockets(devices);
}

static void pause_devices(void *state, bool paused)
{
	struct devices *devices = state;

	devices->program.skeleton->bss->control.paused = paused;
}

static void announce(struct devices *devices, enum lb_stream stream, const struct lb_error *missing,
		     uint32_t stats)
{
	struct lb_meta *meta = devices->capture->meta;

	if (missing) {
		lb_note_as(&meta->notes, LB_NOTE_SOURCE, "the %s stream is not recorded: %s",
			   lb_stream_schemas[stream].name, missing->message);
		return;
	}
	meta->streams |= LB_STREAM_BIT(stream) | LB_STREAM_BIT(LB_STREAM_COUNTER);
	devices->totals.recorded |= stats;
}

static void close_devices(void *state)
{
	struct devices *devices = state;

	lb_devices_program_release(&devices->program);
	lb_io_owners_release(&devices->owners);
	lb_io_totals_release(&devices->totals);
	lb_tenant_losses_release(&devices->losses);
	free(devices);
}

static struct lb_error *open_devices(struct lb_capture *capture, void **state)
{
	struct devices *devices;

	capture->meta->streams &=
		~(LB_STREAM_BIT(LB_STREAM_DISK) | LB_STREAM_BIT(LB_STREAM_NETWORK));
	if (!capture->bpf)
		return lb_error_new("%s", capture->no_bpf->message);
	*state = devices = calloc(1, sizeof(*devices));
	if (!devices)
		return lb_error_no_memory();
	devices->capture = devices->totals.capture = capture;
	devices->read_at = devices->period_began = capture->harvested;
	lb_devices_program_start(&devices->program, capture->bpf);
	if (!devices->program.skeleton)
		return LB_STEAL(devices->program.no_disk);
	LB_TRY(adopt_sockets(devices));
	announce(devices, LB_STREAM_DISK, devices->program.no_disk, LB_DISK_STATS);
	announce(devices, LB_STREAM_NETWORK, devices->program.no_network, LB_NETWORK_STATS);
	return NULL;
}

const struct lb_source lb_devices_source = {
	.name = "the disk and network streams",
	.open = open_devices,
	.close = close_devices,
	.harvest = harvest,
	.pause = pause_devices,
};
