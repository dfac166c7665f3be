/*
 * Sends the metrics to lookback-metrics once a second, from the recorder's loop. That program
 * answers the clients, so none of them reaches the recorder, and it tells them when the loop has
 * fallen silent. Each packet is the whole text; its input is the listening socket.
 */
#pragma once

#include "recorder/metrics/listener.h"
#include "recorder/recorder.h"

struct lb_publisher;

/* Takes the port. Free it even after a failure, and before the recorder is closed. */
struct lb_error *lb_publisher_new(const union lb_listen_address *address,
				  struct lb_publisher **publisher);
/* Once the recorder has started. */
struct lb_error *lb_publisher_start(struct lb_publisher *publisher, struct lb_recorder *recorder);
void lb_publisher_free(struct lb_publisher *publisher);
