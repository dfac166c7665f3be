#include "recorder/metrics/publisher.h"

#include "base/clock.h"
#include "base/io/timer.h"
#include "model/incident.h"
#include "recorder/metrics/exposition.h"
#include "ship/companion.h"

#define INTERVAL LB_SECOND
#define RESTART_INTERVAL (10 * LB_SECOND)

struct lb_publisher {
	struct lb_recorder *recorder;
	union lb_listen_address address;
	int listener_fd;
	struct lb_timer timer;
	struct lb_companion server;
	uint64_t next_restart;
	struct lb_buffer text;
};

static struct lb_error *start_server(struct lb_publisher *publisher)
{
	return lb_companion_start(&publisher->server, &lb_metrics_companion, publisher->listener_fd,
				  NULL, NULL);
}

/* False if there is nobody to send to. One that is only behind gets the next. */
static bool publish(struct lb_publisher *publisher)
{
	struct lb_buffer *text = &publisher->text;

	if (!publisher->server.pid)
		return false;
	lb_buffer_clear(text);
	lb_put_metrics(text, publisher->recorder);
	return text->failed || lb_companion_send(&publisher->server, text->bytes, text->size) ||
	       (errno != EPIPE && errno != ECONNRESET);
}

static void stop_server(struct lb_publisher *publisher)
{
	int crash = lb_companion_stop(&publisher->server);

	if (crash)
		publisher->recorder->say("%s crashed with %s", lb_metrics_companion.program,
					 lb_signal_name(crash).text);
}

static void restart_server(struct lb_publisher *publisher)
{
	stop_server(publisher);
	if (lb_now() < publisher->next_restart)
		return;
	publisher->next_restart = lb_now() + RESTART_INTERVAL;
	if (lb_note_error(&publisher->recorder->meta.notes, start_server(publisher)))
		return;
	publisher->recorder->say("%s had died, and was started again",
				 lb_metrics_companion.program);
	publish(publisher);
}

static void on_timer(struct lb_timer *timer)
{
	struct lb_publisher *publisher = LB_CONTAINER_OF(timer, struct lb_publisher, timer);

	if (!publish(publisher))
		restart_server(publisher);
}

struct lb_error *lb_publisher_new(const union lb_listen_address *address,
				  struct lb_publisher **made)
{
	struct lb_publisher *publisher = *made = malloc(sizeof(*publisher));
	char version[128];

	if (!publisher)
		return lb_error_no_memory();
	*publisher = (struct lb_publisher){.address = *address, .listener_fd = -1};
	return lb_error_prefix(lb_companion_check(&lb_metrics_companion, version, sizeof(version))
				       ?: lb_listen(&publisher->address, &publisher->listener_fd),
			       "cannot serve metrics");
}

struct lb_error *lb_publisher_start(struct lb_publisher *publisher, struct lb_recorder *recorder)
{
	publisher->recorder = recorder;
	LB_TRY(lb_timer_open(&publisher->timer, &recorder->loop, on_timer));
	lb_timer_every(&publisher->timer, INTERVAL);
	LB_TRY(start_server(publisher));
	publish(publisher);
	recorder->say("serving http://%s/metrics", lb_format_address(&publisher->address).text);
	return NULL;
}

void lb_publisher_free(struct lb_publisher *publisher)
{
	if (!publisher)
		return;
	lb_timer_close(&publisher->timer);
	stop_server(publisher);
	lb_close(&publisher->listener_fd);
	lb_buffer_release(&publisher->text);
	free(publisher);
}
