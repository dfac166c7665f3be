/* What a recorder needs as one of many: a name, uploads, pushes and metrics. */
#pragma once

#include "recorder/metrics/publisher.h"
#include "recorder/push/pusher.h"
#include "ship/upload/uploader.h"

/* All zeroes is the default: the kernel's name for the host, and no use of the network. */
struct lb_fleet_settings {
	const char *hostname;
	struct lb_upload_settings upload;
	struct lb_push_settings push;
	union lb_listen_address metrics;
};

extern const struct lb_option lb_fleet_options[];

/* It starts as zeroes. */
struct lb_fleet {
	struct lb_uploader *uploader;
	struct lb_pusher *pusher;
	struct lb_publisher *publisher;
};

/* Before the recorder starts, or has any thread. Bad settings fail here. */
struct lb_error *lb_fleet_prepare(struct lb_fleet *fleet, const struct lb_fleet_settings *settings,
				  struct lb_recorder *recorder);
/* After the recorder has started in `directory`, and before it runs. */
struct lb_error *lb_fleet_start(struct lb_fleet *fleet, struct lb_recorder *recorder,
				const char *directory);
/* Before the recorder is closed. Safe at any stage. */
void lb_fleet_stop(struct lb_fleet *fleet, struct lb_recorder *recorder);
/* After it is closed. Waits a moment for the last push. */
void lb_fleet_release(struct lb_fleet *fleet);
